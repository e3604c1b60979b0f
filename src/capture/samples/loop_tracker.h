#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/spin_lock.h"
#include "capture/samples/child_mailbox.h"
#include "capture/samples/sample_sorter.h"

namespace stepscope::detail {

/// Follows the loop's boundaries for the sampler: it keeps `current_moment` up to date, and adds up
/// steps and the garbage collections in them. Any thread may call it.
class LoopTracker {
 public:
  explicit LoopTracker(std::shared_ptr<ChildMailbox> children);

  /// It may come twice for one step.
  void begin_step(bool is_recorded);
  /// For steps that are found only later: the next has begun at once, on `loop_thread` if not 0.
  void pass_step(pid_t loop_thread);
  void set_recorded(bool is_recorded);
  void end_step();
  /// Once for each step, at its end or later.
  void count_step(std::int64_t time_ns);
  void leave_step();
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind);

  /// The one that began the latest step.
  [[nodiscard]] pid_t loop_thread() const { return loop_thread_; }
  [[nodiscard]] LoopProgress progress(std::int64_t now_ns);
  /// Sets all of them but `unrooted`.
  void copy_totals(SampleTotals& totals);

 private:
  void advance();
  void publish();

  std::shared_ptr<ChildMailbox> children_;
  std::atomic<pid_t> loop_thread_{own_thread_id()};
  SpinLock lock_;
  Moment moment_;
  std::vector<Label> spans_;
  SampleTotals totals_;
  GcTotals gc_in_open_step_;
  bool has_counted_first_ = false;
  std::int64_t longest_step_ns_ = 0;
  // When `progress` first saw the open step.
  std::uint32_t seen_step_ = 0;
  std::int64_t seen_ns_ = 0;
};

}  // namespace stepscope::detail
