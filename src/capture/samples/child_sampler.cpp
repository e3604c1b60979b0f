#include "capture/samples/child_sampler.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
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
        threads_(options, {.prepare = [this] { return follow_parent(); },
                           .receive = [this](RawSamples samples,
                                             bool /*is_flush*/) { send(std::move(samples)); }}) {}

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

  void send(RawSamples samples) {
    sorter_.add(std::move(samples), {.steps_ended = UINT32_MAX});
    if (!sorter_.samples().rows.empty() &&
        mailbox_->send(samples_json({std::make_shared<Samples>(sorter_.samples())}))) {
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

// Under `code_mutex`, which a fork holds. What a child inherits of a sampler is left alone.
constinit Inheritance* inheritance = nullptr;
constinit ChildSampler* child_sampler = nullptr;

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
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stepscope: a child process is not sampled: %s\n", error.what());
  }
}

}  // namespace

void sample_forked_children(std::shared_ptr<ChildMailbox> mailbox, const SamplingOptions& options) {
  // Registered late, so that it runs after the handlers that make the child's locks usable.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, start_in_forked_child);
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
  const std::scoped_lock lock(code_mutex());
  if (child_sampler == nullptr && mailbox && mailbox->moment()) {
    child_sampler = new ChildSampler(std::move(mailbox), options);
    // Naming a frame uses other libraries' static objects, which `exit` is about to destroy.
    [[maybe_unused]] static const int registered = std::atexit(stop_child_sampler);
  }
}

void stop_child_sampler() {
  if (!can_use_stacks()) {
    return;
  }
  std::unique_lock lock(code_mutex());
  const std::unique_ptr<ChildSampler> sampler(std::exchange(child_sampler, nullptr));
  lock.unlock();
  if (sampler) {
    sampler->stop();
  }
}

}  // namespace stepscope::detail
