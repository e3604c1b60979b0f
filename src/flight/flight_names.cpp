#include "flight/flight_names.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kReservedBytes = std::size_t{256} << 10U;
constexpr std::size_t kBytesInGeneration = kFlightNameBytes / 8;
/// Beside the present one. They take about half of the room.
constexpr std::uint64_t kGenerationsKept = 4;

}  // namespace

FlightNames::FlightNames(const FlightFile& file, std::vector<std::string> type_names,
                         DropRecords drop_records)
    : header_(file.at<FlightHeader>(0)),
      text_(file.at<char>(kFlightNamesAt)),
      type_names_(std::move(type_names)),
      drop_records_(std::move(drop_records)) {
  add_gap(0, kFlightNameBytes);
  write(flight_name_line({.kind = RangeKind::user, .name = "(overflow: too many names)"}));
  overflow_bytes_ = written_until_;
}

std::optional<std::uint32_t> FlightNames::find(std::uint64_t hash) {
  const std::scoped_lock lock(mutex_);
  const auto known = names_.find(hash);
  if (known == names_.end()) {
    return std::nullopt;
  }
  known->second.used_in = generation_;
  return known->second.label;
}

std::optional<std::uint32_t> FlightNames::add(std::uint64_t hash, Words key, Room room) {
  const std::string line = flight_name_line(KeyWords::decode(key, type_names_));
  const std::scoped_lock lock(mutex_);
  if (const auto known = names_.find(hash); known != names_.end()) {
    return known->second.label;
  }
  asked_bytes_ += std::min(line.size(), kBytesInGeneration);
  if (asked_bytes_ / kBytesInGeneration != generation_) {
    ++generation_;
  }
  if (!has_room(line.size(), room) && generation_ > std::max(freed_in_, kGenerationsKept)) {
    free_old_names();
  }
  if (!has_room(line.size(), room)) {
    header_->names_are_full = 1;
    return std::nullopt;
  }
  const std::uint32_t label = write(line);
  names_[hash] = {
      .label = label, .bytes = static_cast<std::uint32_t>(line.size()), .used_in = generation_};
  return label;
}

bool FlightNames::has_room(std::size_t bytes, Room room) const {
  return free_bytes_ >= bytes + (room == Room::shared ? kReservedBytes : 0) &&
         gaps_.lower_bound(bytes) != gaps_.end();
}

/// A gap starts after a line's end, and ends with one, so the lines beside it stay whole.
std::uint32_t FlightNames::write(const std::string& line) {
  const auto gap = gaps_.extract(gaps_.lower_bound(line.size()));
  const std::size_t start = gap.mapped();
  free_bytes_ -= gap.key();
  add_gap(start + line.size(), start + gap.key());
  written_until_ = std::max(written_until_, start + line.copy(text_ + start, line.size()));
  std::atomic_ref(header_->name_bytes).store(written_until_, std::memory_order_release);
  return static_cast<std::uint32_t>(start);
}

/// A thread may have a label that is not in the ring yet, so names of late stay in any case.
void FlightNames::free_old_names() {
  freed_in_ = generation_;
  const std::uint64_t oldest = freed_in_ - kGenerationsKept;
  const std::vector<bool> is_in_ring = drop_records_(oldest);
  std::erase_if(names_, [&](const auto& entry) {
    return entry.second.used_in < oldest && !is_in_ring[entry.second.label];
  });
  const auto names = std::views::values(names_);
  std::vector<Name> kept(names.begin(), names.end());
  std::ranges::sort(kept, {}, &Name::label);
  gaps_.clear();
  free_bytes_ = 0;
  std::size_t start = overflow_bytes_;
  for (const Name& name : kept) {
    add_gap(std::exchange(start, name.label + name.bytes), name.label);
  }
  add_gap(start, kFlightNameBytes);
}

/// A gap too small for most names would count as room that is never used.
void FlightNames::add_gap(std::size_t start, std::size_t end) {
  constexpr std::size_t kSmallestGap = 64;
  if (end - start >= kSmallestGap) {
    gaps_.emplace(end - start, start);
    free_bytes_ += end - start;
  }
}

}  // namespace stepscope::detail
