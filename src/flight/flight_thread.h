#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/export.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "flight/flight_ring.h"
#include "flight/flight_sample.h"
#include "model/key_hasher.h"

namespace stepscope::detail {

/// A range that has begun. Any thread of the same ring may end it.
struct FlightRange {
  std::int64_t start_ns;
  std::uint64_t label;
  std::uint32_t slot;
  std::uint32_t place;  ///< In the slot; `FlightSlot::kDeepest` if there was no room.
};

/// One thread's writing to a ring. Whenever the process dies, the file makes sense.
class STEPSCOPE_API FlightThread {
 public:
  /// The label of what tables leave out, and we do not record.
  static constexpr std::uint32_t kHidden = UINT32_MAX - 1;

  /// Null if the ring has too many threads.
  static std::unique_ptr<FlightThread> join(std::shared_ptr<FlightRing> ring,
                                            const ThreadInfo& thread);
  FlightThread(const FlightThread&) = delete;
  FlightThread& operator=(const FlightThread&) = delete;
  ~FlightThread();

  /// `inputs` adds them to the `KeyHasher` or `KeyWords` that it is given.
  [[gnu::always_inline]] std::uint32_t label_for(RangeKind kind, std::string_view name,
                                                 const auto& inputs) {
    KeyHasher hasher(name);
    inputs(hasher);
    const std::uint64_t hash = hasher.finish({.kind = kind});
    const std::uint32_t known = labels_[static_cast<std::int64_t>(hash)].label;
    if (known != kUnknown && labels_generation_ == generation_->load(std::memory_order_relaxed))
        [[likely]] {
      return known;
    }
    return meet(hash, kind, name, [&](KeyWords& words) { inputs(words); });
  }

  std::uint32_t label_for(RangeKind kind, std::string_view name) {
    return label_for(kind, name, [](auto& /*key*/) {});
  }

  [[gnu::always_inline]] FlightRange begin(std::uint64_t label, std::int64_t now_ns) {
    const std::uint32_t place = depth_ < FlightSlot::kDeepest ? depth_++ : free_place();
    if (place < FlightSlot::kDeepest) [[likely]] {
      publish(slot_->open[place].label, label);
      publish(slot_->open[place].start_ns, now_ns);
      publish(slot_->depth, std::uint64_t{depth_});
    }
    return {.start_ns = now_ns, .label = label, .slot = slot_index_, .place = place};
  }

  [[gnu::always_inline]] void end(const FlightRange& range, std::int64_t now_ns, bool is_async) {
    if (count_ == kRecordsInChunk) [[unlikely]] {
      next_chunk();
    }
    const bool is_away = is_async || range.slot != slot_index_;
    // Two processors' counters may differ by a little.
    const std::int64_t end_ns = std::max(now_ns, range.start_ns);
    last_end_ns_ = std::max(last_end_ns_, end_ns);
    records_[count_] = {.start_ns = range.start_ns,
                        .end_ns = end_ns,
                        .label = range.label | (is_away ? FlightLabel::kAsync : 0)};
    publish(heading_->count, ++count_);
    drop(range);
  }

  /// For a range that is known only afterwards.
  void add(std::uint64_t label, std::int64_t start_ns, std::int64_t end_ns) {
    end({.start_ns = start_ns, .label = label, .slot = slot_index_, .place = FlightSlot::kDeepest},
        end_ns, false);
  }

  void add_sample(const FlightSample& sample);

  /// Ends it without a record.
  [[gnu::always_inline]] void drop(const FlightRange& range) {
    if (range.slot == slot_index_ && range.place + 1 == depth_ &&
        start_at(range.place) == range.start_ns) [[likely]] {
      --depth_;
    } else {
      remove(range);
    }
    while (depth_ > 0 && start_at(depth_ - 1) == 0) [[unlikely]] {
      --depth_;
    }
    publish(slot_->depth, std::uint64_t{depth_});
  }

 private:
  static constexpr std::uint32_t kUnknown = UINT32_MAX;

  struct Known {
    std::uint32_t label = kUnknown;
  };

  FlightThread(std::shared_ptr<FlightRing> ring, const FlightThreadName& name, std::size_t slot);

  template <class T>
  static void publish(T& field, T value) {
    std::atomic_ref(field).store(value, std::memory_order_release);
  }

  [[nodiscard]] std::int64_t start_at(std::uint32_t place) const {
    return std::atomic_ref(slot_->open[place].start_ns).load(std::memory_order_relaxed);
  }

  using Spelling = std::function<void(KeyWords&)>;
  std::uint32_t meet(std::uint64_t hash, RangeKind kind, std::string_view name,
                     const Spelling& inputs);
  std::optional<std::uint32_t> shared_label(std::uint64_t hash, RangeKind kind,
                                            std::string_view name, const Spelling& inputs);
  [[nodiscard]] std::uint32_t free_place() const;
  void remove(const FlightRange& range);
  void next_chunk();

  FlightSlot* slot_;
  ChunkHeading* heading_ = nullptr;
  FlightRecord* records_ = nullptr;
  std::uint64_t count_ = kRecordsInChunk;
  std::int64_t last_end_ns_ = 0;
  std::uint32_t depth_ = 0;
  std::uint32_t slot_index_;
  ankerl::unordered_dense::map<std::int64_t, Known> labels_;  ///< By hash.
  std::uint64_t labels_generation_ = 0;
  const std::atomic<std::uint64_t>* generation_;  ///< Of the ring's names.

  std::shared_ptr<FlightRing> ring_;
  FlightThreadName name_;
  std::optional<std::size_t> chunk_;
  KeyWords words_;
};

}  // namespace stepscope::detail
