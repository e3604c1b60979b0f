#include "capture/recorder/event_log.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

namespace stepscope::detail {

std::vector<HeldKey> hold_keys_of(std::span<const EventRecord> events) {
  constexpr unsigned kBits = 10;
  std::array<const Key*, std::size_t{1} << kBits> seen{};
  std::vector<HeldKey> keys;
  for (const EventRecord& event : events) {
    const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(event.key) * 0x9E3779B97F4A7C15U;
    if (std::exchange(seen[hash >> (64 - kBits)], event.key) == event.key) {
      continue;
    }
    if (HeldKey key = event.key->self.lock()) {
      keys.push_back(std::move(key));
    }
  }
  keys.shrink_to_fit();
  return keys;
}

EventLog::EventLog(EventStore& store, const KeyRegistry& keys,
                   std::shared_ptr<const ThreadInfo> thread)
    : store_(&store), keys_(&keys), thread_(std::move(thread)) {}

void EventLog::finish_run() {
  if (next_ == run_begin_) {
    return;
  }
  EventRun& run = finished_runs_.emplace_back(open_run());
  run_begin_ = next_;
  run.key_bytes += std::exchange(key_bytes_, 0);
  if (run.key_bytes > 0) {
    run.charge = store_->add_to_charge(std::move(run.charge), run.key_bytes);
  }
}

void EventLog::move_to(Segment& segment) {
  finish_run();
  std::ranges::move(finished_runs_, std::back_inserter(segment.runs));
  finished_runs_.clear();
  segment.dropped_events += std::exchange(dropped_events_, 0);
}

void EventLog::release_block() {
  finish_run();
  block_ = {};
  run_begin_ = next_ = block_end_ = nullptr;
}

bool EventLog::start_block(const Key& first_key) {
  // A trace without its step is of no use to other tools.
  const bool must_fit = first_key.kind == RangeKind::step;
  // While the store is full, asking for every event would make its lock a contended one.
  constexpr std::int64_t kDropsBetweenTries = 1024;
  if (!must_fit && dropped_events_ % kDropsBetweenTries != 0) {
    ++dropped_events_;
    key_bytes_ = 0;
    return false;
  }
  release_block();

  // Blocks start small, so that a short-lived thread wastes little.
  block_size_ = std::min(std::max<std::size_t>(2 * block_size_, 32), store_->largest_block());
  block_ = store_->allocate(block_size_, must_fit);
  if (!block_.storage) {
    ++dropped_events_;
    key_bytes_ = 0;
    return false;
  }
  run_begin_ = next_ = block_.storage.get();
  block_end_ = next_ + block_size_;
  return true;
}

EventRun EventLog::open_run() const {
  EventRun run{.thread = thread_,
               .storage = block_.storage,
               .events = {run_begin_, next_},
               .charge = block_.charge};
  if (keys_->frees_keys()) {
    std::vector<HeldKey> keys = hold_keys_of(run.events);
    run.key_bytes = keys.size() * sizeof(HeldKey);
    run.storage = std::make_shared<std::pair<std::shared_ptr<const void>, std::vector<HeldKey>>>(
        block_.storage, std::move(keys));
  }
  return run;
}

}  // namespace stepscope::detail
