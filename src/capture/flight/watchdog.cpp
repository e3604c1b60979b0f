#include "capture/flight/watchdog.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "capture/operators/flight_observer.h"

namespace stepscope::detail {
namespace {

/// Between two samples of a loop that is on time, and two looks for a request for stacks.
constexpr std::int64_t kRoundNs = 250'000'000;
constexpr std::int64_t kLookNs = 1'000'000'000;
constexpr std::int64_t kShortestSleepNs = 2'000'000;

}  // namespace

Watchdog::Watchdog(WatchdogOptions options, const LoopState& loop, FlightStacks& stacks,
                   Watched& subject)
    : options_(std::move(options)),
      loop_(&loop),
      stacks_(&stacks),
      subject_(&subject),
      reporter_(subject, options_.folder),
      next_round_ns_(clock_.now() + kRoundNs) {
  const auto on_tick = [this]() noexcept {
    const std::scoped_lock lock(mutex_);
    std::int64_t sleep_ns = kLookNs;
    try {
      sleep_ns = tick(clock_.now());
    } catch (const std::exception&) {
      stretch_.reported_ns = 0;  // Whatever was due is tried again.
    }
    ticker_->set_interval(std::chrono::nanoseconds(std::max(sleep_ns, kShortestSleepNs)));
  };
  const std::scoped_lock lock(mutex_);
  thread_ = std::make_unique<BackgroundThread>(on_tick, std::chrono::milliseconds(10));
  ticker_ = thread_.get();
}

void Watchdog::note_failure(std::string error, std::vector<Frame> frames) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) {
    failure_ = reporter_.status_at_failure(std::move(error), std::move(frames));
    has_failure_ = true;
  }
}

void Watchdog::forget_failure() {
  if (has_failure()) {
    const std::scoped_lock lock(mutex_);
    failure_.reset();
    has_failure_ = false;
  }
}

void Watchdog::stop(bool keeps_ring) {
  thread_.reset();
  const std::scoped_lock lock(mutex_);
  activity_.rest();
  want_flight_operators(OperatorReason::overdue, false);
  if (stretch_.stall && !failure_) {
    subject_->withdraw_hang();
  }
  reporter_.close(std::exchange(failure_, {}), keeps_ring);
}

std::int64_t Watchdog::tick(std::int64_t now_ns) {
  // A cleanup that hangs after an error is a stall too, but a hang stays one when an error ends it.
  if (const std::int64_t since_ns = loop_->since_ns();
      since_ns != stretch_.since_ns && !(failure_ && stretch_.stall)) {
    end_stall();
    activity_.rest();
    stretch_ = {.since_ns = since_ns};
  }
  const bool is_round = now_ns >= next_round_ns_;
  if (const std::size_t steps = loop_->steps();
      steps != paced_steps_ && (is_round || paced_steps_ < 16)) {
    pace_ = loop_->pace();
    paced_steps_ = steps;
  }
  const std::int64_t age_ns = stretch_.since_ns > 0 ? now_ns - stretch_.since_ns : 0;
  const std::int64_t overdue_ns = pace_.overdue_ns(options_.min_extra_ns);
  const bool in_step = loop_->position().in_step && loop_->aside() != Aside::validation;
  const bool is_overdue = in_step && pace_.median_ns > 0 && age_ns > overdue_ns;
  // Work that goes on for hours after a loop must not pay for the observer all that time.
  want_flight_operators(OperatorReason::overdue, is_overdue && age_ns < pace_.stall_ns());

  const std::int64_t close_ns = sample_if_due(now_ns, is_round, is_overdue);
  if (is_round) {
    next_round_ns_ = now_ns + kRoundNs;
    cost_ns_ = thread_cpu_ns();
    if (reporter_.is_asked_for_stacks() && subject_->has_ring()) {
      reporter_.answer(stacks_->read_all(loop_->thread()));
    }
    if (stretch_.since_ns > 0 && now_ns - stretch_.looked_ns >= kLookNs) {
      look(now_ns);
    }
  }
  // A step that begins while this thread sleeps is not overdue before it wakes.
  const std::int64_t until_overdue_ns = overdue_ns - (in_step && age_ns < overdue_ns ? age_ns : 0);
  const bool expects_steps = pace_.median_ns > 0 || subject_->has_ring();
  const std::int64_t on_time_ns = expects_steps ? until_overdue_ns : kRoundNs;
  return std::min(next_round_ns_ - now_ns, is_overdue ? close_ns : on_time_ns);
}

std::int64_t Watchdog::sample_if_due(std::int64_t now_ns, bool is_round, bool is_overdue) {
  const std::int64_t period_ns = std::llround(1e9 / std::max(options_.sample_rate, 1e-6));
  const std::int64_t close_ns =
      std::max(period_ns, std::min((now_ns - stretch_.since_ns) / 16, kRoundNs));
  const bool is_due = is_overdue ? now_ns - sampled_ns_ >= close_ns - kShortestSleepNs
                                 : is_round && now_ns - sampled_ns_ >= period_ns;
  if (is_due && stretch_.since_ns > 0 && options_.sample_rate > 0 && subject_->has_ring()) {
    sampled_ns_ = now_ns;
    stacks_->sample(loop_->thread(), is_overdue ? stretch_.since_ns : now_ns - kRoundNs);
  }
  return close_ns;
}

void Watchdog::look(std::int64_t now_ns) {
  // Any more is time in which the whole process was stopped, or the machine asleep.
  const std::int64_t elapsed_ns =
      std::min(now_ns - std::exchange(stretch_.looked_ns, now_ns), 2 * kLookNs);
  const Aside aside = loop_->aside();
  const bool has_norm = pace_.median_ns > 0;
  if (!stretch_.stall && !subject_->can_stall()) {
    activity_.rest();
    stretch_.judge = {};
    return;
  }
  if (aside == Aside::none && has_norm &&
      now_ns - stretch_.since_ns < pace_.overdue_ns(options_.min_extra_ns)) {
    stretch_.judge.add(elapsed_ns, aside, has_norm, {});
    return;
  }
  Liveliness signs = activity_.look(loop_->thread(), elapsed_ns);
  signs.peer_is_working = reporter_.exchange(stretch_.judge.is_working());
  stretch_.judge.add(elapsed_ns, aside, has_norm, signs);
  if (stretch_.judge.is_stalled(pace_.stall_ns())) {
    follow_stall(now_ns);
  } else if (!failure_) {
    end_stall();
  }
}

void Watchdog::follow_stall(std::int64_t now_ns) {
  constexpr std::int64_t kOthersReportNs = 3 * kLookNs;
  const std::int64_t unix_ns = Clock::unix_now();
  const bool is_new = !stretch_.stall;
  const Stall stall =
      stretch_.stall.value_or(Stall{.since_ns = unix_ns - stretch_.judge.stalled_ns(),
                                    .noticed_ns = unix_ns,
                                    .norm_ns = pace_.median_ns,
                                    .aside = loop_->aside()});
  stretch_.stall = stall;
  has_stalled_ = true;
  const std::int64_t known_ns = unix_ns - stall.noticed_ns;
  if (is_new ||
      now_ns - stretch_.reported_ns > std::clamp(known_ns / 4, 5 * kLookNs, 60 * kLookNs)) {
    stretch_.reported_ns = now_ns;
    subject_->need_ring();
    std::vector<ThreadStack> threads = stacks_->read_all(loop_->thread());
    std::string cause = reporter_.report_stall(stall, threads);
    if (is_new) {
      subject_->save_hang(std::move(cause), std::move(threads));
    }
  }
  if (known_ns > kOthersReportNs && !std::exchange(stretch_.has_verdict, true)) {
    reporter_.report_verdict();
  }
}

void Watchdog::end_stall() {
  if (std::exchange(stretch_.stall, {})) {
    stretch_.has_verdict = false;
    reporter_.end_stall();
    subject_->withdraw_hang();
  }
}

}  // namespace stepscope::detail
