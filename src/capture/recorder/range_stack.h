#pragma once

#include <algorithm>
#include <cstdint>

#include "capture/recorder/activity.h"
#include "capture/recorder/key_table.h"
#include "capture/recorder/thread_results.h"

namespace stepscope::detail {

/// A range that has begun. Whoever began it owns it, and the stack only links it in.
struct OpenRange {
  // Set by the owner before the range begins.
  std::int64_t sequence;
  std::uint16_t forward_thread;
  RangeKind kind;
  /// Known to be async, or a phase: it is nobody's parent and nobody's child.
  bool detached;

  // Set by the recorder before `push`.
  Activity activity;
  std::uint32_t round;
  Place place;

  bool open;
  bool has_extras;
  ThreadResults::Trial trial;
  OpenRange* outer;
  OpenRange* inner;
  const Key* key;
  Statistics* statistics;
  std::uint64_t name_hash;
  std::int64_t start_ns;

  std::uint32_t child_count;
  std::int64_t children_ns;
  std::int64_t claimed_ns;  ///< The part of `children_ns` that an outer range has counted already.
  std::int64_t aside_ns;    ///< In hooks, validation passes and compilation, at any depth.

  // If a step ended under this range, the self time that the step left to it.
  Statistics* lender;
  std::int64_t borrowed_ns;

  // A first child of the same name waits here: it folds into this range unless a sibling follows.
  Statistics* twin;
  std::int64_t twin_duration_ns;
  std::int64_t twin_self_ns;

  /// Valid only under `has_extras`, so that the usual range neither clears nor reads them.
  struct Extras {
    std::int64_t compilation_ns;
    MemoryFigures bytes;
    MemoryFigures twin_bytes;
  } extras;
};

/// One thread's open ranges, and torch's rules for self time. Ranges may end in any order.
class RangeStack {
 public:
  explicit RangeStack(ThreadResults& results) : results_(&results) {}

  [[nodiscard]] bool empty() const { return innermost_ == nullptr && last_detached_ == nullptr; }

  [[nodiscard]] bool at_top_level() const {
    return innermost_ == nullptr || innermost_->kind > RangeKind::user;
  }

  [[nodiscard]] Place place() const { return innermost_ != nullptr ? innermost_->place : Place{}; }

  /// The caller sets `start_ns`.
  void push(OpenRange& range, const KeyTable::Slot& slot, std::uint64_t name_hash) {
    OpenRange*& last = range.detached ? last_detached_ : innermost_;
    range.open = true;
    range.has_extras = false;
    range.trial = range.place.undecided && results_->trial() == 0 ? ThreadResults::kUndecided
                                                                  : results_->trial();
    range.outer = last;
    range.inner = nullptr;
    range.key = slot.key;
    range.statistics = slot.statistics;
    __builtin_prefetch(slot.statistics, 1);
    range.name_hash = name_hash;
    range.child_count = 0;
    range.children_ns = range.claimed_ns = range.aside_ns = 0;
    range.twin = range.lender = nullptr;
    if (last != nullptr) {
      last->inner = &range;
    }
    last = &range;
  }

  void finish(OpenRange& range, std::int64_t end_ns, bool async) {
    end_ns = std::max(end_ns, range.start_ns);
    if (async || range.detached || range.has_extras || range.inner != nullptr ||
        range.kind > RangeKind::user) [[unlikely]] {
      finish_unusual(range, end_ns, async);
    } else {
      innermost_ = range.outer;
      if (innermost_ != nullptr) {
        innermost_->inner = nullptr;
      }
      range.open = false;
      count_nested(range, end_ns - range.start_ns, end_ns - range.start_ns);
    }
    if (results_->keeps_events()) {
      results_->add_event(range.trial,
                          {.key = range.key,
                           .start_ns = range.start_ns,
                           .end_ns = end_ns,
                           .sequence = range.sequence,
                           .forward_thread = range.forward_thread & EventRecord::kForwardThreadMask,
                           .async = async});
    }
  }

  [[nodiscard]] bool in_compilation() const;
  /// Adds to every open range, and to the innermost one's own bytes unless `at_top_level`. Returns
  /// the maker: the outermost ATen operator, or else the innermost range. Null at the top level.
  const Key* add_allocation(std::int64_t bytes);

  /// As `KeyTable::clear` asks.
  void for_each_row(const auto& visit) {
    for (OpenRange* last : {innermost_, last_detached_}) {
      for (OpenRange* range = last; range != nullptr; range = range->outer) {
        for (Statistics** row : {&range->statistics, &range->twin, &range->lender}) {
          if (*row != nullptr) {
            visit(*row);
          }
        }
      }
    }
  }

  /// Removes a range as if it had never begun. Its children go to its parent.
  void forget(OpenRange& range);
  /// Forgets the ranges that began in the present trial.
  void forget_trial();
  /// Ends every range now, and counts each as cut short.
  void cut(std::int64_t end_ns);

 private:
  void count_nested(OpenRange& range, std::int64_t duration_ns, std::int64_t total_ns) {
    std::int64_t self_ns = std::max<std::int64_t>(duration_ns - range.children_ns, 0);
    if (range.twin != nullptr) {
      self_ns += range.twin_self_ns;
    }
    if (OpenRange* parent = range.outer) {
      parent->children_ns += duration_ns;
      parent->aside_ns += range.aside_ns;
      if (parent->twin != nullptr) [[unlikely]] {
        release_twin(*parent);
      }
      if (++parent->child_count == 1 && parent->name_hash == range.name_hash &&
          std::max(parent->kind, range.kind) <= RangeKind::user) [[unlikely]] {
        parent->twin = range.statistics;
        parent->twin_duration_ns = total_ns;
        parent->twin_self_ns = self_ns;
        return;
      }
    }
    results_->add_sample(range.trial, *range.statistics, total_ns, self_ns);
  }

  void finish_unusual(OpenRange& range, std::int64_t end_ns, bool async);
  void count_bytes(OpenRange& range);
  void release_twin(OpenRange& range);
  void unlink(OpenRange& range);

  ThreadResults* results_;
  OpenRange* innermost_ = nullptr;
  OpenRange* last_detached_ = nullptr;
};

}  // namespace stepscope::detail
