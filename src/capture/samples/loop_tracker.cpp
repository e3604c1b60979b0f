#include "capture/samples/loop_tracker.h"

#include <mutex>
#include <tuple>
#include <utility>

#include "capture/samples/gc_timer.h"

namespace stepscope::detail {
namespace {

/// As `phase_name` spells it, and with no allocation, since hooks run several times in each step.
Label label_for_hook(std::string_view name) {
  if (is_checkpoint(RangeKind::hook, name)) {
    return label_for(kCheckpointPhase);
  }
  std::array<char, 128> text;
  const std::size_t prefix = kHookPrefix.copy(text.data(), text.size());
  return label_for({text.data(), prefix + name.copy(&text[prefix], text.size() - prefix)});
}

}  // namespace

LoopTracker::LoopTracker(std::shared_ptr<ChildMailbox> children) : children_(std::move(children)) {
  std::ignore = take_collections();
  // A collection that finalised the last profiler took the callback away before its own end.
  set_collecting_thread(0);
  spans_.reserve(8);
  publish();
}

void LoopTracker::begin_step(bool is_recorded) {
  loop_thread_.store(own_thread_id(), std::memory_order_relaxed);
  const std::scoped_lock lock(lock_);
  if (!moment_.in_step) {
    totals_.gc += std::exchange(gc_in_open_step_, {});
    totals_.gc += take_collections();
  }
  moment_.in_step = true;
  moment_.is_recorded = is_recorded;
  publish();
}

void LoopTracker::pass_step(pid_t loop_thread) {
  loop_thread_.store(loop_thread, std::memory_order_relaxed);
  const std::scoped_lock lock(lock_);
  moment_.has_requests = loop_thread == 0;
  advance();
  publish();
}

void LoopTracker::set_recorded(bool is_recorded) {
  const std::scoped_lock lock(lock_);
  moment_.is_recorded = is_recorded;
  publish();
}

void LoopTracker::end_step() {
  const std::scoped_lock lock(lock_);
  advance();
  moment_.in_step = false;
  moment_.is_recorded = false;
  publish();
}

void LoopTracker::count_step(std::int64_t time_ns) {
  const std::scoped_lock lock(lock_);
  if (std::exchange(has_counted_first_, true)) {
    ++totals_.steps;
    totals_.steps_ns += time_ns;
    longest_step_ns_ = std::max(longest_step_ns_, time_ns);
  }
}

void LoopTracker::leave_step() {
  const std::scoped_lock lock(lock_);
  moment_.in_step = false;
  moment_.is_recorded = false;
  publish();
}

void LoopTracker::begin_span(RangeKind kind, std::string_view name) {
  const Label label = kind == RangeKind::hook ? label_for_hook(name) : label_for(name);
  const std::scoped_lock lock(lock_);
  if (kind == RangeKind::validation) {
    gc_in_open_step_ += take_collections();
    moment_.in_validation = true;
  } else if (constexpr std::size_t kDeepest = 64; spans_.size() < kDeepest) {
    spans_.push_back(label);
  }
  publish();
}

void LoopTracker::end_span(RangeKind kind) {
  const std::scoped_lock lock(lock_);
  if (kind == RangeKind::validation) {
    totals_.gc += take_collections();  // A step's time leaves validation out too.
    moment_.in_validation = false;
  } else if (!spans_.empty()) {
    spans_.pop_back();
  }
  publish();
}

LoopProgress LoopTracker::progress(std::int64_t now_ns) {
  const std::scoped_lock lock(lock_);
  if (std::exchange(seen_step_, moment_.step) != moment_.step) {
    seen_ns_ = now_ns;
  }
  return {.steps_ended = moment_.step,
          .is_step_overdue = longest_step_ns_ > 0 && now_ns - seen_ns_ > 2 * longest_step_ns_};
}

void LoopTracker::copy_totals(SampleTotals& totals) {
  const std::scoped_lock lock(lock_);
  (moment_.in_validation ? totals_.gc : gc_in_open_step_) += take_collections();
  totals_.unrooted = totals.unrooted;
  totals = totals_;
  totals.gc += gc_in_open_step_;
}

void LoopTracker::advance() {
  const GcTotals gc = std::exchange(gc_in_open_step_, {}) += take_collections();
  totals_.gc += gc;
  if (moment_.step > 0) {
    totals_.gc_in_steps += gc;
  }
  moment_.step += moment_.step < UINT32_MAX ? 1 : 0;
}

void LoopTracker::publish() {
  moment_.phase = spans_.empty() ? Label{0} : spans_.back();
  current_moment.store(moment_, std::memory_order_release);
  children_->publish(moment_);
}

}  // namespace stepscope::detail
