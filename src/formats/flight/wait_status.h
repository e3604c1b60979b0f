#pragma once

#include <fcntl.h>
#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>

#include "base/run_notes.h"
#include "formats/flight/layout.h"

// Only a process's parent learns how it ended. Under `stepscope run`, the parent writes that into
// the child's flight file. This needs libc alone, since the shim does so in any launcher.

namespace stepscope::injected {

/// The note that is a link to a process's flight file.
inline std::array<char, 32> ring_note_of(pid_t process) {
  std::array<char, 32> note{};
  std::snprintf(note.data(), note.size(), "ring-%d", process);
  return note;
}

/// For a child that `waitpid` has reaped. After a clean end, it deletes the flight file instead.
inline void note_wait_status(const char* link, int status) {
  const int saved_errno = errno;
  PathText ring{};
  if (::readlink(link, ring.data(), ring.size() - 1) > 0) {
    ::unlink(link);  // Another process may get the same id.
    if (const int file = ::open(ring.data(), O_RDWR | O_CLOEXEC); file >= 0) {
      detail::FlightHeader header{};
      const std::array<std::int64_t, 2> fields{1, status};
      if (::pread(file, &header, sizeof(header), 0) == sizeof(header)) {
        [[maybe_unused]] const auto result =
            status == 0 && header.has_finished != 0
                ? ::unlink(ring.data())
                : ::pwrite(file, fields.data(), sizeof(fields),
                           offsetof(detail::FlightHeader, has_wait_status));
      }
      ::close(file);
    }
  }
  errno = saved_errno;
}

}  // namespace stepscope::injected
