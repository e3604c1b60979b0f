#pragma once

#include <stepscope/context.h>
#include <stepscope/detail/loop_ranges.h>
#include <stepscope/export.h>
#include <stepscope/guard.h>
#include <stepscope/hook.h>
#include <stepscope/trigger.h>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stepscope {

struct LoopOptions {
  std::int64_t first_step = 0;
  std::int64_t first_epoch = 0;
  /// The source of the context's durations, for testing hooks. Unset: the steady clock.
  std::function<std::chrono::nanoseconds()> clock{};
  /// How many batches of `first_epoch` are done already; the first epoch reads and skips them.
  /// Unset: none, except that a `Trainer` works the number out from `first_step`.
  std::optional<std::int64_t> first_batch{};
  /// That of the run being resumed. Empty: the loop makes a new one.
  std::string training_id{};
  /// What the hooks of the run being resumed had counted, such as checks with no improvement.
  HookState hook_state{};
};

namespace detail {
class TrainerPlan;
}

/// Drives hooks from inside a training loop that the user owns. Use it from one thread at a time.
///
/// A hook's exception leaves through the call that ran the hook or, if a destructor ran it, through
/// the next call here.
class STEPSCOPE_API Loop {
 public:
  explicit Loop(LoopOptions options = {});
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  /// Finishes the run, and prints what `finish()` would have thrown.
  ~Loop();

  /// Builds a hook and adds it. Adding throws once the first step has begun.
  template <std::derived_from<Hook> T, class... Args>
    requires std::constructible_from<T, Args...>
  T& add(Args&&... args) {
    return add(std::make_shared<T>(std::forward<Args>(args)...));
  }

  template <std::derived_from<Hook> T>
  T& add(std::shared_ptr<T> hook, HookOptions options = {}) {
    T* added = hook.get();
    add_hook(std::move(hook), std::move(options));
    return *added;
  }

  /// One step for each item of `range`: anything with `begin` and `end`, or a pointer to it.
  template <detail::BatchRange Range>
  detail::EpochRange<Range> epoch(Range&& range) {
    rethrow_hook_error();
    return {run_, std::forward<Range>(range)};
  }

  /// A step without a loader.
  Guard step();

  /// A named part of a step. Phases may repeat and nest.
  Guard phase(std::string_view name);

  /// A validation pass. Inside an open pass, it joins that one.
  Guard validation();

  template <detail::BatchRange Range>
  detail::ValidationRange<Range> validation(Range&& range) {
    rethrow_hook_error();
    return {run_, std::forward<Range>(range)};
  }

  /// A metric for hooks. Repeats within a step or pass average; one logged between steps counts
  /// for the next step.
  void log(std::string_view name, double value);

  /// A quantity such as "tokens", for throughput. Repeats within a step or pass add up; one counted
  /// between steps is for the next step. Throws `std::invalid_argument` for a negative amount.
  void count(std::string_view name, double amount);

  /// Whether `trigger` fires for the open step or, between steps, for the one just done.
  [[nodiscard]] bool due(const Trigger& trigger) const;

  [[nodiscard]] bool stop_requested() const;

  /// Tells hooks of an exception that the caller has caught and will pass on.
  void report_exception(std::exception_ptr exception) noexcept;

  /// Says that the open step or pass is being left for an unknown reason, which may be an
  /// exception. Hooks see `failing()`, but get no `on_exception`.
  void report_interruption() noexcept;

  /// Says that the last exception was handled. The next step, phase or pass implies it.
  void report_recovery() noexcept;

  /// Throws a hook's exception that is waiting for the next call, if there is one.
  void rethrow_hook_error();

  [[nodiscard]] Context& context();

  /// Ends whatever is open, then the run. Waits for files, and throws if one was not written.
  void finish();
  [[nodiscard]] bool finished() const;

 private:
  friend class LoopDriver;
  friend class detail::TrainerPlan;

  void add_hook(std::shared_ptr<Hook> hook, HookOptions options);

  std::shared_ptr<detail::Run> run_;
};

}  // namespace stepscope
