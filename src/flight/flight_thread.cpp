#include "flight/flight_thread.h"

#include <utility>

#include "formats/frames_json.h"

namespace stepscope::detail {

std::unique_ptr<FlightThread> FlightThread::join(std::shared_ptr<FlightRing> ring,
                                                 const ThreadInfo& thread) {
  FlightThreadName name{.id = thread.id, .name = {}};
  thread.name.copy(name.name.data(), name.name.size());
  const std::optional<std::size_t> slot = ring->take_slot(name);
  return std::unique_ptr<FlightThread>(slot ? new FlightThread(std::move(ring), name, *slot)
                                            : nullptr);
}

FlightThread::FlightThread(std::shared_ptr<FlightRing> ring, const FlightThreadName& name,
                           std::size_t slot)
    : slot_(&ring->slot(slot)),
      slot_index_(static_cast<std::uint32_t>(slot)),
      generation_(&ring->names().generation()),
      ring_(std::move(ring)),
      name_(name) {}

FlightThread::~FlightThread() {
  if (chunk_) {
    ring_->close_chunk(*chunk_, last_end_ns_);
  }
  ring_->free_slot(slot_index_);
}

/// What has no name of its own is not remembered, so the table stays as bounded as the names.
std::uint32_t FlightThread::meet(std::uint64_t hash, RangeKind kind, std::string_view name,
                                 const Spelling& inputs) {
  const auto address = static_cast<std::int64_t>(hash);
  labels_.erase(address);
  if (const std::uint64_t now = *generation_; std::exchange(labels_generation_, now) != now) {
    labels_ = {};
  }
  const auto no_inputs = [](KeyWords& /*words*/) {};
  const auto by_name = [&](std::string_view shared_name) {
    return shared_label(KeyHasher(shared_name).finish({.kind = kind}), kind, shared_name, no_inputs)
        .value_or(FlightNames::kOverflow);
  };
  if (kind == RangeKind::user && name.starts_with(kStepPrefix)) {
    return by_name(kStepName);  // torch's own steps share one name, as in its tables.
  }
  const std::optional<std::uint32_t> label = is_operator_or_user_range(kind) && is_hidden(name)
                                                 ? kHidden
                                                 : shared_label(hash, kind, name, inputs);
  if (!label) {
    return by_name(name);
  }
  labels_[address].label = *label;
  return *label;
}

std::optional<std::uint32_t> FlightThread::shared_label(std::uint64_t hash, RangeKind kind,
                                                        std::string_view name,
                                                        const Spelling& inputs) {
  FlightNames& names = ring_->names();
  if (const std::optional<std::uint32_t> known = names.find(hash)) {
    return known;
  }
  const bool has_inputs = hash != KeyHasher(name).finish({.kind = kind});
  const RangeKind named = name == kCompilationName ? RangeKind::compilation : kind;
  const FlightNames::Room room =
      has_inputs || named == RangeKind::user || named == RangeKind::frame || is_on_device(named)
          ? FlightNames::Room::shared
          : FlightNames::Room::reserved;
  words_.reset(name, {.kind = named});
  inputs(words_);
  return names.add(hash, words_.words(), room);
}

void FlightThread::add_sample(const FlightSample& sample) {
  if (const std::uint32_t label = label_for(RangeKind::frame, frames_json(sample.frames));
      label != FlightNames::kOverflow) {
    add(label, sample.time.start_ns, sample.time.end_ns);
  }
}

/// Ranges that end out of order leave gaps.
std::uint32_t FlightThread::free_place() const {
  std::uint32_t place = 0;
  while (place < FlightSlot::kDeepest && start_at(place) != 0) {
    ++place;
  }
  return place;
}

void FlightThread::remove(const FlightRange& range) {
  if (range.place < FlightSlot::kDeepest) {
    // Its thread may have ended, and the slot gone to another.
    std::int64_t expected = range.start_ns;
    std::atomic_ref(ring_->slot(range.slot).open[range.place].start_ns)
        .compare_exchange_strong(expected, 0);
  }
}

void FlightThread::next_chunk() {
  if (chunk_) {
    ring_->close_chunk(*chunk_, last_end_ns_);
  }
  const std::size_t chunk = ring_->take_chunk(name_);
  chunk_ = chunk;
  heading_ = &ring_->heading(chunk);
  records_ = ring_->records(chunk);
  count_ = 0;
}

}  // namespace stepscope::detail
