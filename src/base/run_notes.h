#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/run_protocol.h"

// How a profiled process tells the command, and its siblings, what happened. It needs libc alone.

namespace stepscope::injected {

using PathText = std::array<char, PATH_MAX>;
using MessageText = std::array<char, PATH_MAX + 1024>;

inline PathText path_of_note(const char* note) {
  PathText path{};
  if (const char* scratch = std::getenv(kScratchVariable)) {
    std::snprintf(path.data(), path.size(), "%s/%s", scratch, note);
  }
  return path;
}

inline bool has_note(const char* note) {
  return ::access(path_of_note(note).data(), F_OK) == 0;
}

/// False if it was there already.
inline bool leave_note(const char* note) {
  const int file = ::open(path_of_note(note).data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) {
    return errno != EEXIST;
  }
  ::close(file);
  return true;
}

/// Prints a message once a run, however many ranks and workers it is true of.
inline void say_once(const char* note, const char* message) {
  if (!leave_note(note)) {
    return;
  }
  MessageText line{};
  std::snprintf(line.data(), line.size(), "%s", message);
  for (char& letter : line) {  // It may hold a path, which must not steer the terminal.
    letter = (letter > 0 && letter < ' ') || letter == '\x7f' ? '?' : letter;
  }
  ::dprintf(STDERR_FILENO, "stepscope: %s\n", line.data());
}

/// Says why this process is left alone.
inline void refuse_process(const char* cause, const char* detail = "") {
  MessageText message{};
  std::snprintf(message.data(), message.size(), "%s is not profiled: %s%s",
                program_invocation_short_name, cause, detail);
  say_once(kRefusedNote, message.data());
}

}  // namespace stepscope::injected
