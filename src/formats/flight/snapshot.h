#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/flight/layout.h"

namespace stepscope::detail {

/// A later time in a flight file is damage.
inline constexpr std::int64_t kLatestFlightNs = std::int64_t{1} << 60U;

/// Fills the buffer from an offset, and returns how much of it there was.
using ReadAt = std::function<std::size_t(std::size_t offset, std::span<char> buffer)>;

/// Throws `std::system_error` when it is called and fails.
STEPSCOPE_API ReadAt reader_of(int descriptor);

struct FlightWindow {
  std::optional<std::int64_t> steps{};      ///< Unset: the recorder's `steps_before`, and one.
  std::optional<std::int64_t> until_ns{};   ///< Unset: the last sign of life.
  std::optional<std::int64_t> last_step{};  ///< Requests overlap, so later ones may have begun.
};

struct SnapshotRange {
  FlightRecord record;
  bool has_ended;
};

struct SnapshotRun {
  FlightThreadName thread;
  std::vector<SnapshotRange> ranges;
};

/// A copy of a flight file's last steps. Its times are sane, and its labels unchecked.
struct FlightSnapshot {
  FlightHeader header{};
  std::string names{};
  std::vector<SnapshotRun> runs{};
  std::int64_t from_ns = 0;
  std::int64_t until_ns = 0;
  std::int64_t damaged = 0;  ///< Records, slots and headings that make no sense.
  bool is_cut_off = false;
};

/// Throws `Refusal` if it is no flight file that we can read.
FlightHeader read_flight_header(const ReadAt& read);

/// The writer may be running. Throws `Refusal` if it is no flight file that we can read.
FlightSnapshot take_snapshot(const ReadAt& read, const FlightWindow& window);

}  // namespace stepscope::detail
