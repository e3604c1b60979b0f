#include "capture/samples/child_sampler.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "capture/samples/sample_sorter.h"
#include "capture/stacks/stack_locks.h"
#include "formats/samples_json.h"

namespace stepscope::detail {
namespace {

class ChildSampler {
 public:
  ChildSampler(std::shared_ptr<ChildMailbox> mailbox, const SamplingOptions& options)
      : mailbox_(std::move(mailbox)),
        sorter_(options.guesses_steps, kMostRows),
        threads_(options,
                 {.prepare = [this] { return follow_parent(); },
                  .receive = [this](RawSamples samples,
                                    bool is_flush) { send(std::move(samples), is_flush); }}) {}

  void stop() {
    threads_.halt();
    threads_.join();
  }

 private:
  static constexpr std::size_t kMostRows = 256;  ///< So that they fit in a letter.

  std::optional<pid_t> follow_parent() {
    const std::optional<Moment> moment = mailbox_->moment();
    current_moment = moment.value_or(Moment{});
    return moment ? std::optional(0) : std::nullopt;
  }

  /// What finds no room waits for the next time, unless this is the last.
  void send(RawSamples samples, bool is_last) {
    sorter_.add(std::move(samples), {.steps_ended = UINT32_MAX});
    if (sorter_.samples().rows.empty()) {
      return;
    }
    if (mailbox_->send(samples_json({std::make_shared<Samples>(sorter_.samples())}), is_last)) {
      sorter_.clear();
    }
  }

  std::shared_ptr<ChildMailbox> mailbox_;
  SampleSorter sorter_;
  SamplingThreads threads_;
};

struct Inheritance {
  std::shared_ptr<ChildMailbox> mailbox;
  SamplingOptions options;
};

constinit Inheritance* inheritance = nullptr;  ///< Under `code_mutex`, which a fork holds.
constinit std::atomic<ChildSampler*> child_sampler{nullptr};  ///< An inherited one is left alone.
constinit pthread_key_t forking_thread_key{};

/// Sanitizers do not support threads in the child of a process that had several.
bool runs_under_sanitizer() {
  static const bool found = ::dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr;
  return found;
}

void start_in_forked_child() noexcept {
  child_sampler = nullptr;
  SampleSignal::forget_inherited();
  if (inheritance == nullptr || !can_use_stacks()) {
    return;
  }
  try {
    start_child_sampler(inheritance->mailbox, inheritance->options);
    // A child also ends when its last thread does, so ours must not outlive this one.
    ::pthread_setspecific(forking_thread_key, &forking_thread_key);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stepscope: a child process is not sampled: %s\n", error.what());
  }
}

/// If another of the parent's threads held the loader's lock at the fork, the sampler is stuck on
/// it for good. So another thread does the stopping, and `wait` may give up on it.
void stop_and_wait(void (*wait)(const std::future<void>& stopped)) noexcept try {
  ChildSampler* sampler = child_sampler.exchange(nullptr);
  if (sampler == nullptr) {
    return;
  }
  std::packaged_task<void()> stop([sampler] { std::unique_ptr<ChildSampler>(sampler)->stop(); });
  const std::future<void> stopped = stop.get_future();
  std::thread(std::move(stop)).detach();
  wait(stopped);
} catch (const std::exception& error) {
  std::fprintf(stderr, "stepscope: a child's last samples are lost: %s\n", error.what());
}

}  // namespace

void sample_forked_children(std::shared_ptr<ChildMailbox> mailbox, const SamplingOptions& options) {
  [[maybe_unused]] static const bool is_prepared = [] {
    ::pthread_key_create(&forking_thread_key, [](void* /*value*/) { stop_child_sampler(); });
    std::atexit(stop_child_sampler);
    // Registered late, so that it runs after the handlers that make the child's locks usable.
    return ::pthread_atfork(nullptr, nullptr, start_in_forked_child) == 0;
  }();
  std::unique_ptr<Inheritance> other;
  if (mailbox && !runs_under_sanitizer()) {
    other = std::make_unique<Inheritance>(Inheritance{std::move(mailbox), options});
  }
  const std::scoped_lock lock(code_mutex());
  other.reset(std::exchange(inheritance, other.release()));
}

void start_child_sampler(std::shared_ptr<ChildMailbox> mailbox, SamplingOptions options) {
  // A child that is about to exec may close and reuse descriptors, so it is left alone for a while.
  options.first_tick = std::chrono::milliseconds(20);
  options.credit_ns /= 4;  // There may be new workers in each epoch.
  if (child_sampler == nullptr && mailbox && mailbox->moment()) {
    child_sampler = new ChildSampler(std::move(mailbox), options);
  }
}

void stop_child_sampler() noexcept {
  stop_and_wait([](const std::future<void>& stopped) {
    if (stopped.wait_for(std::chrono::seconds(2)) == std::future_status::timeout) {
      give_up_stacks();
    }
  });
}

void replace_child_sampler() noexcept {
  stop_and_wait(await_or_give_up_stacks);
}

}  // namespace stepscope::detail
