#include "capture/samples/thread_sampler.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/background_thread.h"
#include "base/clock.h"

namespace stepscope::detail {
namespace {

/// A thread that has not run for this long is idle.
constexpr std::int64_t kParkedNs = 1'000'000'000;
/// This many threads that wait at one place are a pool.
constexpr int kSmallestPool = 3;
constexpr std::size_t kMostWaiting = 10'000;

}  // namespace

ThreadSampler::ThreadSampler(std::int64_t period_ns) : period_ns_(period_ns) {
  counted_cpu_ns_ = process_cpu_ns();
  find_threads();
}

void ThreadSampler::set_period(std::int64_t period_ns) {
  period_ns_ = period_ns;
  for (const Thread& thread : std::views::values(threads_)) {
    start_timer(thread);
  }
}

void ThreadSampler::sample(pid_t loop_thread, std::int64_t others_ns) {
  loop_thread_ = loop_thread;
  if (signal_.give_way()) {
    for (auto& [id, thread] : threads_) {
      thread.timer.reset();
      inspect(id, thread);
    }
  }
  SampleSignal::collect([this](Interruption& each) { add_interruption(each); });
  // One thread may have ended and another begun, so the count alone would not do.
  if (std::exchange(has_lost_thread_, false) || count_threads() != threads_.size()) {
    find_threads();
  }
  if (const auto loop = threads_.find(loop_thread); loop != threads_.end()) {
    look_at(loop->first, loop->second);
  }
  const std::int64_t deadline_ns = Clock::steady_now() + others_ns;
  for (std::size_t left = threads_.size(); left > 0; --left) {
    auto next = threads_.upper_bound(last_other_);
    next = next != threads_.end() ? next : threads_.begin();
    last_other_ = next->first;
    if (next->first != loop_thread && !look_at(next->first, next->second)) {
      has_lost_thread_ = true;
    }
    if (Clock::steady_now() > deadline_ns) {
      break;
    }
  }
}

RawSamples ThreadSampler::take(bool ends_waits) {
  if (ends_waits) {
    SampleSignal::collect([this](Interruption& each) { add_interruption(each); });
    for (auto& [id, thread] : threads_) {
      thread.seems_idle = thread.seems_idle || !thread.has_run;
      pass_on_wait(id, thread);
    }
  }
  add_unfound_threads();
  return std::exchange(samples_, {});
}

void ThreadSampler::find_threads() {
  std::vector<pid_t> ids = list_threads();
  std::ranges::sort(ids);
  std::erase_if(threads_, [&](Threads::value_type& known) {
    auto& [id, thread] = known;
    // A listing fails when descriptors run out, and may skip threads while others end.
    const bool has_ended = !std::ranges::binary_search(ids, id) && !cpu_ns_of_thread(id);
    if (has_ended) {
      pass_on_wait(id, thread);
      set_wait(thread, nullptr);
      // What it ran after its last sample is left for `add_unfound_threads`.
      counted_cpu_ns_ += thread.sampled_cpu_ns - thread.counted_cpu_ns;
    }
    return has_ended;
  });
  const std::int64_t now_ns = Clock::steady_now();
  for (const pid_t id : ids) {
    if (const auto [known, is_new] = threads_.try_emplace(id); is_new) {
      Thread& thread = known->second;
      thread.seen_ns = now_ns;
      thread.cpu_ns = cpu_ns_of_thread(id).value_or(0);
      thread.queued_ns = queued_ns_of_thread(id);
      // All that a new thread has run is the profile's.
      thread.counted_cpu_ns = thread.sampled_cpu_ns = has_listed_ ? 0 : thread.cpu_ns;
      inspect(id, thread);
    }
  }
  has_listed_ = has_listed_ || !ids.empty();
}

/// A thread that blocks the signal gets no timer, since it might take the signal with `sigwait`.
void ThreadSampler::inspect(pid_t id, Thread& thread) {
  ThreadStatus status = status_of_thread(id);
  if (status.name.empty()) {
    return;  // It could not be read, and is tried again.
  }
  thread.status = std::move(status);
  thread.inspected_cpu_ns = thread.cpu_ns;
  ++thread.inspections;
  if (signal_.number() == 0 || thread.status.blocks(signal_.number())) {
    thread.timer.reset();
  } else if (!thread.timer) {
    thread.timer.emplace(id, signal_.number(), cpu_clock_of(id, safe_timer_clock()));
    thread.sampled_ticks_ns =
        thread.sampled_cpu_ns > 0 ? cpu_ns_of_thread(id, CpuClock::ticks).value_or(0) : 0;
    start_timer(thread);
  }
}

void ThreadSampler::start_timer(const Thread& thread) {
  if (thread.timer) {
    thread.timer->set(std::uniform_int_distribution<std::int64_t>(0, period_ns_)(random_),
                      period_ns_);
  }
}

void ThreadSampler::add_interruption(Interruption& interruption) {
  constexpr std::int64_t kDeliveryNs =
      15'000;  // The kernel's part, which cannot be timed from here.
  constexpr std::int64_t kLongestCopyNs = 200'000;  // Any more is time off the processor.
  const std::int64_t cost_ns = kDeliveryNs + std::min(interruption.cost_ns, kLongestCopyNs);
  interruptions_ns_ += cost_ns;
  cost_of_sample_ns_ += ((cost_ns * 4 / 3) - cost_of_sample_ns_) / 8;
  const auto known = threads_.find(interruption.thread);
  // If naming is stuck, as on a disk that hangs, a later sample gets this one's time.
  if (samples_.size() > kMostWaiting || known == threads_.end()) {
    return;
  }
  Thread& thread = known->second;
  // Ticks give a weight that does not depend on where the thread is. The exact clock corrects their
  // sum, a little at a time.
  const std::int64_t ticks_ns =
      interruption.thread_ticks_ns -
      std::exchange(thread.sampled_ticks_ns, interruption.thread_ticks_ns);
  const std::int64_t owed_ns = interruption.thread_cpu_ns - thread.sampled_cpu_ns;
  const std::int64_t running_ns = std::max<std::int64_t>(ticks_ns + ((owed_ns - ticks_ns) / 8), 1);
  thread.sampled_cpu_ns += running_ns;
  interruption.memory.read_as(own_thread_id());
  samples_.push_back({.stack = walked(interruption),
                      .thread = thread.status.name,
                      .time = {.running_ns = running_ns, .samples = 1},
                      .moment = interruption.moment,
                      .range = interruption.range,
                      .on_loop_thread = interruption.thread == loop_thread_});
}

bool ThreadSampler::look_at(pid_t id, Thread& thread) {
  if (thread.status.name == kBackgroundThreadName && id != ::getpid()) {
    return true;
  }
  const std::optional<std::int64_t> cpu_ns = cpu_ns_of_thread(id);
  if (!cpu_ns) {
    return false;
  }
  const std::int64_t now_ns = Clock::steady_now();
  const std::int64_t elapsed_ns = now_ns - std::exchange(thread.seen_ns, now_ns);
  const std::int64_t ran_ns = *cpu_ns - std::exchange(thread.cpu_ns, *cpu_ns);
  std::int64_t waited_ns = std::max<std::int64_t>(elapsed_ns - ran_ns, 0);
  if (ran_ns > 0) {
    thread.has_run = true;
    thread.is_still_waiting = false;
    pass_on_wait(id, thread);
    thread.seems_idle = false;
    // A new thread blocks all signals for a moment, and is given its name later.
    const std::int64_t since_ns =
        *cpu_ns - std::max(thread.sampled_cpu_ns, thread.inspected_cpu_ns);
    if (thread.inspections <= 1 || since_ns > 5 * period_ns_ + 10'000'000) {
      inspect(id, thread);
      add_unsampled(thread);
    }
  }
  if (!thread.is_still_waiting && waited_ns > elapsed_ns / 50) {
    const std::int64_t queued_ns = queued_ns_of_thread(id);
    waited_ns -= queued_ns - std::exchange(thread.queued_ns, queued_ns);
    find_wait(id, thread);
  } else if (!thread.is_still_waiting) {
    waited_ns = 0;
  }
  // Time that a virtual machine loses looks like waiting too, so it must not pile up.
  thread.unplaced_wait_ns =
      std::clamp<std::int64_t>(thread.unplaced_wait_ns + waited_ns, 0, 16 * elapsed_ns);
  // Decided now, since a pool is no longer one when its last threads leave the wait.
  thread.seems_idle = thread.seems_idle || (thread.is_still_waiting && is_in_pool(thread));
  if (thread.is_still_waiting && thread.unplaced_wait_ns > 0) {
    thread.held += {.waiting_ns = std::exchange(thread.unplaced_wait_ns, 0), .samples = 1};
    if (id == loop_thread_ || thread.held.waiting_ns > kParkedNs) {
      thread.seems_idle = thread.seems_idle || ran_ns == 0;
      pass_on_wait(id, thread);
    }
  }
  if (id == loop_thread_) {
    const double share = static_cast<double>(waited_ns) / static_cast<double>(elapsed_ns + 1);
    loop_waiting_share_ += 0.1 * (share - loop_waiting_share_);
  }
  return true;
}

void ThreadSampler::find_wait(pid_t id, Thread& thread) {
  const Label range = range_of_thread(id);
  if (std::shared_ptr<const RawStack> stack = reader_.read_waiting(id)) {
    set_wait(thread, std::move(stack));
    thread.wait_range = range;
    thread.is_still_waiting = true;
  }
}

void ThreadSampler::pass_on_wait(pid_t id, Thread& thread) {
  if (thread.held.samples > 0 && samples_.size() <= kMostWaiting) {
    samples_.push_back({.stack = thread.wait,
                        .thread = thread.status.name,
                        .time = std::exchange(thread.held, {}),
                        .moment = current_moment,
                        .range = thread.wait_range,
                        .on_loop_thread = id == loop_thread_,
                        .seems_idle = thread.seems_idle || is_in_pool(thread)});
  }
}

bool ThreadSampler::is_in_pool(const Thread& thread) const {
  return waiters_.at(thread.wait_hash) >= kSmallestPool;
}

void ThreadSampler::set_wait(Thread& thread, std::shared_ptr<const RawStack> stack) {
  if (thread.wait && --waiters_[thread.wait_hash] == 0) {
    waiters_.erase(thread.wait_hash);
  }
  thread.wait = std::move(stack);
  if (thread.wait) {
    thread.wait_hash = thread.wait->hash();
    ++waiters_[thread.wait_hash];
  }
}

void ThreadSampler::add_unsampled(Thread& thread) {
  if (!(thread.timer && thread.timer->exists()) && thread.status.name != kBackgroundThreadName &&
      thread.cpu_ns > thread.sampled_cpu_ns) {
    samples_.push_back({.thread = thread.status.name,
                        .time = {.running_ns = thread.cpu_ns -
                                               std::exchange(thread.sampled_cpu_ns, thread.cpu_ns)},
                        .moment = current_moment});
  }
}

/// Counts the processor time that the process has used, and no known thread has.
void ThreadSampler::add_unfound_threads() {
  constexpr std::int64_t kNotableNs = 5'000'000;
  const std::int64_t process_ns = process_cpu_ns();
  find_threads();
  for (auto& [id, thread] : threads_) {
    const std::int64_t cpu_ns = cpu_ns_of_thread(id).value_or(thread.counted_cpu_ns);
    counted_cpu_ns_ += cpu_ns - std::exchange(thread.counted_cpu_ns, cpu_ns);
  }
  has_brief_threads_ = process_ns - counted_cpu_ns_ > kNotableNs;
  if (has_brief_threads_) {
    samples_.push_back(
        {.time = {.running_ns = process_ns - std::exchange(counted_cpu_ns_, process_ns)},
         .moment = current_moment});
  }
}

}  // namespace stepscope::detail
