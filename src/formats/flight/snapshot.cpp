#include "formats/flight/snapshot.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <numeric>
#include <set>
#include <system_error>
#include <utility>

#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

// No sum of a time and the offset overflows within this.
constexpr std::int64_t kLargestOffsetNs = std::int64_t{1} << 62U;

template <class Part>
std::size_t read_parts(const ReadAt& read, std::size_t offset, std::span<Part> parts) {
  return read(offset, {reinterpret_cast<char*>(parts.data()), parts.size_bytes()}) / sizeof(Part);
}

/// In pieces, so that a damaged count takes no more memory than the file has bytes.
template <class Part>
std::vector<Part> read_array(const ReadAt& read, std::size_t offset, std::size_t count) {
  constexpr std::size_t kPiece = (std::size_t{1} << 19U) / sizeof(Part);
  std::vector<Part> parts;
  while (parts.size() < count) {
    const std::size_t done = parts.size();
    const std::size_t wanted = std::min(kPiece, count - done);
    parts.resize(done + wanted);
    const std::size_t got =
        read_parts(read, offset + (done * sizeof(Part)), std::span(parts).subspan(done));
    if (got < wanted) {
      parts.resize(done + got);
      break;
    }
  }
  return parts;
}

class SnapshotTaker {
 public:
  SnapshotTaker(const ReadAt& read, const FlightWindow& window)
      : read_(&read),
        snapshot_{.header = read_flight_header(read)},
        until_ns_(window.until_ns.value_or(kLatestFlightNs)),
        last_step_(window.last_step.value_or(INT64_MAX)),
        steps_(static_cast<std::size_t>(
            window.steps.value_or(std::min(snapshot_.header.steps_before, kLatestFlightNs) + 1))) {}

  // A range is recorded before it leaves its slot, and named before either. So, in this order,
  // nothing is missed while the writer runs.
  FlightSnapshot take() && {
    read_slots();
    read_chunks();
    snapshot_.header = read_flight_header(*read_);
    const std::vector<char> names =
        read_array<char>(*read_, kFlightNamesAt,
                         std::min<std::size_t>(snapshot_.header.name_bytes, kFlightNameBytes));
    snapshot_.names.assign(names.begin(), names.end());
    // The writer may have dropped records meanwhile, and given their names' places to others.
    snapshot_.header.lost_until_ns = read_flight_header(*read_).lost_until_ns;
    if (is_time(snapshot_.header.heartbeat_ns)) {
      latest_ns_ = std::max(latest_ns_, snapshot_.header.heartbeat_ns);
    }
    snapshot_.until_ns = until_ns_ < kLatestFlightNs ? until_ns_ : latest_ns_;
    snapshot_.from_ns = from_ns();
    return std::move(snapshot_);
  }

 private:
  [[nodiscard]] bool is_time(std::int64_t time_ns) const {
    return time_ns >= snapshot_.header.start_ns && time_ns < kLatestFlightNs;
  }

  [[nodiscard]] std::int64_t from_ns() const {
    return step_starts_.size() == steps_ ? *step_starts_.begin() : 0;
  }

  void add(const FlightRecord& record, bool has_ended) {
    if (!is_time(record.start_ns) || !is_time(record.end_ns) || record.end_ns < record.start_ns) {
      ++snapshot_.damaged;
      return;
    }
    const bool is_step = (record.label & FlightLabel::kStep) != 0;
    if (record.start_ns > until_ns_ ||
        (is_step && FlightLabel::number_in(record.label) > last_step_)) {
      return;
    }
    latest_ns_ = std::max(latest_ns_, record.end_ns);
    snapshot_.runs.back().ranges.push_back({.record = record, .has_ended = has_ended});
    if (is_step) {
      step_starts_.insert(record.start_ns);
      if (step_starts_.size() > steps_) {
        step_starts_.erase(step_starts_.begin());
      }
    }
  }

  void read_slots() {
    const auto slots = read_array<FlightSlot>(*read_, kFlightSlotsAt, kFlightSlots);
    for (const FlightSlot& slot : slots) {
      if (slot.depth > FlightSlot::kDeepest) {
        ++snapshot_.damaged;
      } else if (slot.thread.id != 0) {
        snapshot_.runs.push_back({.thread = slot.thread, .ranges = {}});
        for (const FlightBegin& begin : std::span(slot.open).first(slot.depth)) {
          if (begin.start_ns != 0) {
            add({.start_ns = begin.start_ns, .end_ns = begin.start_ns, .label = begin.label},
                false);
          }
        }
      }
    }
  }

  /// Newest first, until they are older than the steps that are wanted.
  void read_chunks() {
    const std::size_t count = snapshot_.header.chunk_count;
    const auto headings = read_array<ChunkHeading>(*read_, kChunkHeadingsAt, count);
    snapshot_.is_cut_off = read_array<char>(*read_, chunk_at(count, count) - 1, 1).empty();
    const auto closed_ns = [&](std::size_t index) {
      return headings[index].closed_ns != 0 ? headings[index].closed_ns : kLatestFlightNs;
    };
    std::vector<std::size_t> order(headings.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, closed_ns);
    for (const std::size_t index : order) {
      if (closed_ns(index) < from_ns()) {
        break;
      }
      read_chunk(index, headings[index]);
    }
  }

  void read_chunk(std::size_t index, const ChunkHeading& heading) {
    if (heading.ticket == 0 || heading.count == 0) {
      return;
    }
    FlightChunk chunk;
    if (heading.count > chunk.size()) {
      ++snapshot_.damaged;
      return;
    }
    const std::size_t got = read_parts(*read_, chunk_at(index, snapshot_.header.chunk_count),
                                       std::span(chunk).first(heading.count));
    std::uint64_t ticket = 0;
    read_parts(*read_, kChunkHeadingsAt + (index * sizeof(ChunkHeading)),
               std::span<std::uint64_t>(&ticket, 1));
    if (ticket != heading.ticket) {
      return;  // Taken again meanwhile, which `lost_until_ns` shows.
    }
    snapshot_.runs.push_back({.thread = heading.thread, .ranges = {}});
    for (const FlightRecord& record : std::span(chunk).first(got)) {
      add(record, true);
    }
  }

  const ReadAt* read_;
  FlightSnapshot snapshot_;
  std::int64_t until_ns_;
  std::int64_t last_step_;
  std::size_t steps_;
  std::int64_t latest_ns_ = snapshot_.header.start_ns;
  std::set<std::int64_t> step_starts_;  ///< Of the latest `steps_`.
};

}  // namespace

ReadAt reader_of(int descriptor) {
  return [descriptor](std::size_t offset, std::span<char> buffer) {
    std::size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t got = ::pread(descriptor, buffer.data() + done, buffer.size() - done,
                                  static_cast<off_t>(offset + done));
      if (got == 0) {
        break;
      }
      if (got < 0 && errno != EINTR) {
        throw std::system_error(errno, std::generic_category());
      }
      done += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    }
    return done;
  };
}

FlightHeader read_flight_header(const ReadAt& read) {
  FlightHeader header{};
  const std::size_t bytes = read(0, {reinterpret_cast<char*>(&header), sizeof(header)});
  if (std::string_view(header.magic.data(), header.magic.size()) != kFlightMagic) {
    throw Refusal(bytes == 0 ? "it is empty"
                             : "it is no flight file, or was compressed or converted");
  }
  if (bytes < sizeof(header)) {
    throw Refusal("it is cut off inside its header");
  }
  if (header.format_version > kFlightFormatVersion) {
    throw Refusal("it has format_version " + std::to_string(header.format_version) +
                  ", so it is damaged or from a newer stepscope");
  }
  if (header.format_version == 0 || header.chunk_count < chunks_in(kSmallestRing) ||
      header.chunk_count > chunks_in(kLargestRing) || header.start_ns <= 0 ||
      header.start_ns > kLatestFlightNs || header.unix_offset_ns < -kLatestFlightNs ||
      header.unix_offset_ns > kLargestOffsetNs || header.steps_before < 0 || header.rank < 0) {
    throw Refusal("its header is damaged");
  }
  return header;
}

FlightSnapshot take_snapshot(const ReadAt& read, const FlightWindow& window) {
  return SnapshotTaker(read, window).take();
}

}  // namespace stepscope::detail
