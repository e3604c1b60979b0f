#include "capture/samples/sampling_threads.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "base/clock.h"
#include "capture/stacks/stack_locks.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kMillisecondNs = 1'000'000;

}  // namespace

SamplingThreads::SamplingThreads(const SamplingOptions& options, Client client)
    : options_(options),
      client_(std::move(client)),
      start_ns_(Clock::steady_now()),
      pace_(options.rate, options.share, options.credit_ns),
      period_ns_(pace_.period_ns()),
      paced_{.wall_ns = start_ns_, .cpu_ns = process_cpu_ns(), .cost_ns = 0} {
  const std::scoped_lock lock(mutex_);
  owned_ticker_ = std::make_unique<BackgroundThread>([this] { tick(); }, options.first_tick);
  ticker_ = owned_ticker_.get();
}

SamplingThreads::~SamplingThreads() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  sampler_.reset();
}

void SamplingThreads::flush() {
  const std::scoped_lock turn(ending_mutex_);
  if (namer_) {
    hand_over(false);
    namer_->run_and_wait([] {});
  }
}

void SamplingThreads::halt() {
  const std::scoped_lock turn(ending_mutex_);
  if (namer_) {
    hand_over(true);
  }
}

void SamplingThreads::join() {
  const std::scoped_lock turn(ending_mutex_);
  owned_ticker_.reset();
  namer_.reset();
}

std::string SamplingThreads::failure() const {
  const std::scoped_lock lock(failure_mutex_);
  return failure_;
}

void SamplingThreads::tick() noexcept {
  const std::scoped_lock lock(mutex_);
  interval_ns_ = interval_ns_ > 0 ? interval_ns_ : period_ns_;
  try {
    if (!is_stopped_) {
      sample(Clock::steady_now());
    }
  } catch (const std::exception& error) {
    note_failure(error);
  }
  interval_ns_ = sampler_ ? next_interval_ns() : 1000 * kMillisecondNs;
  ticker_->set_interval(is_stopped_ ? std::chrono::hours(1)
                                    : std::chrono::nanoseconds(interval_ns_));
}

void SamplingThreads::sample(std::int64_t now_ns) {
  const std::optional<pid_t> loop_thread = client_.prepare();
  if (!loop_thread) {
    is_stopped_ = true;
    sampler_.reset();
    return;
  }
  if (!sampler_) {
    sampler_ = std::make_unique<ThreadSampler>(period_ns_);
  }
  // Set-up has many new stacks, and must not use up what is meant for the first steps.
  if (options_.guesses_steps && current_moment.load().step > 0 &&
      !std::exchange(is_past_setup_, true)) {
    pace_ = SamplePace(options_.rate, options_.share, options_.credit_ns);
    paced_ = {.wall_ns = now_ns, .cpu_ns = process_cpu_ns(), .cost_ns = cost_ns()};
    sampler_->set_period(period_ns_ = pace_.period_ns());
  }
  // Every thread gets an early look. After that, the others get a third of what may be spent.
  const std::int64_t age_ns = now_ns - start_ns_;
  const double others_ns = options_.share / 3 * static_cast<double>(interval_ns_);
  sampler_->sample(*loop_thread,
                   age_ns < 50 * kMillisecondNs ? kMillisecondNs : std::llround(others_ns));
  sampling_ns_ = thread_cpu_ns() + sampler_->interruptions_ns();
  adjust_pace(now_ns);
  if (now_ns >= next_batch_ns_ && batches_waiting_ == 0) {
    next_batch_ns_ = now_ns + std::clamp(age_ns / 8, 40 * kMillisecondNs, 1000 * kMillisecondNs);
    ++batches_waiting_;
    namer_->post([this, samples = sampler_->take(false)]() mutable {
      deliver(std::move(samples), false);
      --batches_waiting_;
    });
  }
}

void SamplingThreads::adjust_pace(std::int64_t now_ns) {
  // Long enough to take in a batch, whose naming is part of the cost.
  const std::int64_t wall_ns = now_ns - paced_.wall_ns;
  if (wall_ns < std::clamp((now_ns - start_ns_) / 4, 100 * kMillisecondNs, 1000 * kMillisecondNs)) {
    return;
  }
  const auto before = std::exchange(paced_, {now_ns, process_cpu_ns(), cost_ns()});
  const std::int64_t cpu_ns = paced_.cpu_ns - before.cpu_ns;
  busy_threads_ = static_cast<double>(cpu_ns) / static_cast<double>(wall_ns);
  pace_.add(wall_ns, options_.is_under_budget ? std::max(wall_ns, cpu_ns) : cpu_ns,
            paced_.cost_ns - before.cost_ns);
  if (options_.is_under_budget && busy_threads_ > 1) {
    in_parallel_ns_ += std::llround(static_cast<double>(paced_.cost_ns - before.cost_ns) *
                                    (1 - (1 / busy_threads_)));
  }
  const std::int64_t wanted_ns = pace_.timer_period_ns(sampler_->cost_of_sample_ns());
  if (std::abs(wanted_ns - period_ns_) > period_ns_ / 10) {
    sampler_->set_period(period_ns_ = wanted_ns);
  }
}

/// Waking costs more than a sample does. So while little is to be seen from outside, this thread
/// wakes only to collect several interruptions. The time varies, so that it cannot keep step with a
/// loop.
std::int64_t SamplingThreads::next_interval_ns() {
  const bool is_past_start = is_past_setup_ || !options_.guesses_steps ||
                             Clock::steady_now() - start_ns_ > 5000 * kMillisecondNs;
  const bool can_gather = is_past_start && !sampler_->needs_frequent_looks();
  const double until_half_full_ns =
      SampleSignal::kSlots / 2.0 * static_cast<double>(period_ns_) / std::max(busy_threads_, 1.0);
  const double mean_ns = std::min({(can_gather ? 8 : 1) * static_cast<double>(pace_.period_ns()),
                                   until_half_full_ns, 500.0 * kMillisecondNs});
  return std::llround(mean_ns * std::uniform_real_distribution(0.6, 1.4)(random_));
}

void SamplingThreads::hand_over(bool is_last) {
  const std::scoped_lock lock(mutex_);
  namer_->post([this, samples = sampler_ ? sampler_->take(true) : RawSamples()]() mutable {
    deliver(std::move(samples), true);
  });
  if (is_last) {
    is_stopped_ = true;
    sampler_.reset();
  }
}

void SamplingThreads::deliver(RawSamples samples, bool is_flush) noexcept {
  const std::int64_t before_ns = thread_cpu_ns() - symbol_reading_ns();
  try {
    client_.receive(std::move(samples), is_flush);
  } catch (const std::exception& error) {
    note_failure(error);
  }
  naming_ns_ += std::max<std::int64_t>(thread_cpu_ns() - symbol_reading_ns() - before_ns, 0);
}

void SamplingThreads::note_failure(const std::exception& error) {
  const std::scoped_lock lock(failure_mutex_);
  failure_ = std::string("some samples were lost: ") + error.what();
}

std::string why_no_samples() {
  if (!kCanUnwind) {
    return "stacks are not sampled, because they can be followed only on x86-64 processors";
  }
  if (!can_use_stacks()) {
    return "stacks are not sampled, because this process was forked while a library was loading";
  }
  CheckedMemory memory = CheckedMemory::of_caller();
  const Address own = 1;
  if (count_threads() == 0 || memory.read(reinterpret_cast<Address>(&own)) != own) {
    return "stacks are not sampled, because this sandbox hides /proc or forbids process_vm_readv";
  }
  return {};
}

}  // namespace stepscope::detail
