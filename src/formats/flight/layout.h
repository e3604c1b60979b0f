#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "model/device.h"

// A flight file, as it lies in memory and on disk. docs/files.md describes it.

namespace stepscope::detail {

inline constexpr std::string_view kFlightMagic = "stepscope-flight";
inline constexpr std::string_view kFlightSuffix = ".flight";
inline constexpr std::uint32_t kFlightFormatVersion = 2;

inline constexpr std::size_t kSmallestRing = std::size_t{256} << 10U;
inline constexpr std::size_t kLargestRing = std::size_t{4} << 30U;

struct FlightHeader {
  std::array<char, 16> magic;
  std::uint32_t format_version;
  std::uint32_t has_shapes;
  std::uint64_t chunk_count;
  std::int64_t steps_before;
  std::int64_t pid;
  std::int64_t rank;
  std::int64_t start_ns;
  std::int64_t unix_offset_ns;
  std::array<char, 64> host;

  std::uint64_t name_bytes;
  std::int64_t heartbeat_ns;    ///< When the process was last known to be alive.
  std::int64_t lost_until_ns;   ///< What ended up to then may have been overwritten.
  std::int64_t names_are_full;  ///< 0 or 1.
  std::int64_t unseen_threads;
  std::int64_t dropped_device_records;

  // Version 1 has zeros from here on.
  std::int64_t position;  ///< As `FlightPosition` packs it.
  std::int64_t world_size;
  std::int64_t heartbeat_unix_ns;  ///< The offset above drifts by seconds in a long run.
  std::int64_t has_finished;       ///< 0 or 1. The process may be on its way out still.
  std::int64_t has_wait_status;    ///< Its parent writes these two, once it has ended.
  std::int64_t wait_status;
  std::array<char, 24> command_id;
  std::array<char, 128> job_id;
};
static_assert(sizeof(FlightHeader) == 384);

/// A step's number and whether it is open, in one word, so that a reader sees both of one moment.
struct FlightPosition {
  std::int64_t step = -1;
  bool in_step = false;

  [[nodiscard]] constexpr std::int64_t packed() const {
    return (2 * (step + 1)) + (in_step ? 1 : 0);
  }
  static constexpr FlightPosition from(std::int64_t word) {
    return {.step = (word / 2) - 1, .in_step = word % 2 != 0};
  }
};

/// Where a range's name starts, two flags, and a step's number or a device's correlation id.
struct FlightLabel {
  static constexpr unsigned kNameBits = 22;
  static constexpr std::uint64_t kAsync = std::uint64_t{1} << kNameBits;
  static constexpr std::uint64_t kStep = kAsync << 1U;
  static constexpr unsigned kStepShift = kNameBits + 2;
  /// In the place of a step's name: the ring has only some of its operators, or none.
  static constexpr std::uint64_t kLacksOperators = 1;

  static constexpr std::uint64_t of_step(std::int64_t step) {
    return kStep | (static_cast<std::uint64_t>(step) << kStepShift);
  }
  static constexpr std::uint64_t of_device(std::uint32_t name, std::int64_t correlation) {
    return name | (static_cast<std::uint64_t>(correlation) << kStepShift);
  }
  static constexpr std::int64_t number_in(std::uint64_t label) {
    return static_cast<std::int64_t>(label >> kStepShift);
  }
  static constexpr std::size_t name_in(std::uint64_t label) { return label & (kAsync - 1); }
};

struct FlightBegin {
  std::int64_t start_ns;  ///< 0 once it has ended.
  std::uint64_t label;
};

struct FlightRecord {
  std::int64_t start_ns;
  std::int64_t end_ns;
  std::uint64_t label;
};

struct FlightThreadName {
  std::int64_t id;  ///< 0 for none. Below zero, it is a device's stream.
  std::array<char, 16> name;
};

constexpr std::int64_t track_of(StreamId stream) {
  return ~((std::int64_t{stream.device} << 32U) + static_cast<std::uint32_t>(stream.stream));
}

constexpr StreamId stream_of(std::int64_t track) {
  return {.device = static_cast<std::int32_t>(~track >> 32U),
          .stream = static_cast<std::int32_t>(~track)};
}

/// What one thread has begun and not ended.
struct alignas(64) FlightSlot {
  static constexpr std::size_t kDeepest = 64;

  FlightThreadName thread;
  std::uint64_t depth;
  std::array<std::uint64_t, 4> unused;
  std::array<FlightBegin, kDeepest> open;
};
static_assert(sizeof(FlightSlot) == 1088);

/// One thread fills a chunk, in order of its records' ends.
struct alignas(64) ChunkHeading {
  std::uint64_t ticket;  ///< New each time that the chunk is taken, and 0 while that happens.
  std::uint64_t count;
  std::int64_t closed_ns;  ///< 0 while it is being filled.
  FlightThreadName thread;
  std::array<std::uint64_t, 2> unused;
};
static_assert(sizeof(ChunkHeading) == 64);

inline constexpr std::size_t kRecordsInChunk = 128;
using FlightChunk = std::array<FlightRecord, kRecordsInChunk>;

struct FlightCollective {
  std::int64_t number;
  std::int64_t step;
  std::int64_t elements;
  std::uint32_t group;
  std::array<char, 36> name;
};
static_assert(sizeof(FlightCollective) == 64);

/// The collectives that a process has entered. It follows the last chunk.
struct FlightCollectives {
  static constexpr std::size_t kMostGroups = 256;

  std::uint64_t count;  ///< The latest is in `recent` at this less one, modulo its size.
  std::uint64_t group_bytes;
  std::array<std::int64_t, kMostGroups> entered;
  std::array<FlightCollective, 256> recent;
  std::array<char, std::size_t{64} << 10U> groups;  ///< A line of JSON each: [name, size, ranks].
};

/// The latest sample of the loop's thread, as JSON that ends with a zero byte.
inline constexpr std::size_t kFlightStackAt = 512;
inline constexpr std::size_t kFlightNamesAt = 4096;
inline constexpr std::size_t kFlightNameBytes = std::size_t{1} << FlightLabel::kNameBits;
inline constexpr std::size_t kFlightSlotsAt = kFlightNamesAt + kFlightNameBytes;
inline constexpr std::size_t kFlightSlots = 256;
inline constexpr std::size_t kChunkHeadingsAt =
    kFlightSlotsAt + (kFlightSlots * sizeof(FlightSlot));

constexpr std::size_t chunks_in(std::size_t ring_bytes) {
  return ring_bytes / sizeof(FlightChunk);
}

/// With `index` equal to `chunk_count`, where the collectives are.
constexpr std::size_t chunk_at(std::size_t index, std::size_t chunk_count) {
  return kChunkHeadingsAt + (chunk_count * sizeof(ChunkHeading)) + (index * sizeof(FlightChunk));
}

}  // namespace stepscope::detail
