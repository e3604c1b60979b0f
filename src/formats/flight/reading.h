#pragma once

#include <fcntl.h>
#include <stepscope/text.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>
#include <type_traits>

#include "base/clock.h"
#include "base/paths.h"
#include "formats/flight/snapshot.h"
#include "formats/json/refusal.h"
#include "model/profile_data.h"

namespace stepscope::detail {

template <std::size_t kSize>
std::string text_of(const std::array<char, kSize>& field) {
  return valid_utf8(std::string_view(field.begin(), std::ranges::find(field, '\0')));
}

inline RunInfo run_of(const FlightHeader& header) {
  return {.engine = "native",
          .host = text_of(header.host),
          .pid = header.pid,
          .rank = header.rank,
          .has_shapes = header.has_shapes != 0,
          .has_tensor_lists = true,
          .has_events = true,
          .start_ns = header.start_ns,
          .unix_offset_ns = header.unix_offset_ns,
          .world_size = std::max<std::int64_t>(header.world_size, 0),
          .command_id = text_of(header.command_id),
          .job_id = text_of(header.job_id)};
}

/// For how long a live process has given no sign of life. Only its own host can tell, since a
/// mapped file reaches a shared disk late.
inline std::int64_t silence_ns(const FlightHeader& header) {
  const bool can_tell = header.heartbeat_unix_ns > 0 && header.has_finished == 0 &&
                        text_of(header.host) == host_name();
  return can_tell ? std::max<std::int64_t>(Clock::unix_now() - header.heartbeat_unix_ns, 0) : 0;
}

/// Throws as `load` does.
template <class Read>
std::invoke_result_t<Read, ReadAt> read_flight_file(const std::filesystem::path& path, Read read) {
  try {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
      throw std::system_error(errno, std::generic_category());
    }
    const std::unique_ptr<const int, void (*)(const int*)> closer(
        &descriptor, [](const int* open) { ::close(*open); });
    return read(reader_of(descriptor));
  } catch (...) {
    rethrow_for_file(path);
  }
}

}  // namespace stepscope::detail
