#pragma once

#include <stepscope/export.h>
#include <stepscope/loop.h>
#include <stepscope/trigger.h>

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace stepscope {

/// Both limits are totals, so a resumed loop stops where the first run would have. With neither,
/// `fit` runs one epoch.
struct FitOptions {
  std::optional<std::int64_t> epochs{};
  std::optional<std::int64_t> max_steps{};
};

namespace detail {

/// Calls a step or validation function in whichever form it takes, and logs a returned number.
template <class Function, class Batch>
void call_with_batch(Function& function, Batch& batch, Loop& loop) {
  const auto call = [&]() -> decltype(auto) {
    if constexpr (std::invocable<Function&, Batch&>) {
      return function(batch);
    } else if constexpr (std::invocable<Function&, Batch&, Loop&>) {
      return function(batch, loop);
    } else {
      static_assert(std::invocable<Function&, Batch&, Context&>,
                    "the function must take (batch), (batch, Loop&) or (batch, Context&)");
      return function(batch, loop.context());
    }
  };
  try {
    if constexpr (std::is_arithmetic_v<std::remove_cvref_t<decltype(call())>>) {
      loop.log("loss", static_cast<double>(call()));
    } else {
      call();
    }
  } catch (...) {
    loop.report_exception(std::current_exception());
    throw;
  }
}

/// The part of `Trainer` that does not depend on the user's types.
class STEPSCOPE_API TrainerPlan {
 public:
  void add_validation(std::function<void()> pass, Trigger trigger);
  /// Runs the passes that are due inside the open step; false if that step is the last.
  bool after_step(Loop& loop, const FitOptions& options);
  void fit(Loop& loop, const FitOptions& options, const std::function<void()>& run_epoch);

 private:
  struct Validation {
    std::function<void()> pass;
    Trigger trigger;
  };
  std::vector<Validation> validations_;
};

}  // namespace detail

/// The loop written for you. The step function takes `(batch)`, `(batch, Loop&)` or
/// `(batch, Context&)`; if it returns a number, that is logged as "loss".
template <class StepFunction>
class Trainer {
 public:
  explicit Trainer(StepFunction step, LoopOptions options = {})
      : step_(std::move(step)), loop_(std::move(options)) {}

  template <std::derived_from<Hook> T, class... Args>
    requires std::constructible_from<T, Args...>
  T& add(Args&&... args) {
    return loop_.add<T>(std::forward<Args>(args)...);
  }

  template <std::derived_from<Hook> T>
  T& add(std::shared_ptr<T> hook, HookOptions options = {}) {
    return loop_.add(std::move(hook), std::move(options));
  }

  /// Calls `function`, which has a step function's forms, on each batch of `range`: when `trigger`
  /// fires or, with no trigger, after each epoch. An lvalue range must outlive `fit`.
  template <detail::BatchRange Range, class Function>
  Trainer& validate(Range&& range, Function function, Trigger trigger = {}) {
    struct Pass {
      Range range;
      Function function;
    };
    // Shared, because std::function cannot hold a loader that only moves.
    const auto pass = std::make_shared<Pass>(Pass{std::forward<Range>(range), std::move(function)});
    plan_.add_validation(
        [this, pass] {
          for (auto& batch : loop_.validation(pass->range)) {
            detail::call_with_batch(pass->function, batch, loop_);
          }
        },
        std::move(trigger));
    return *this;
  }

  /// Trains, then finishes the loop.
  template <detail::BatchRange Range>
  void fit(Range&& range, const FitOptions& options = {}) {
    plan_.fit(loop_, options, [&] {
      for (auto& batch : loop_.epoch(range)) {
        detail::call_with_batch(step_, batch, loop_);
        if (!plan_.after_step(loop_, options)) {
          break;
        }
      }
    });
  }

  [[nodiscard]] Loop& loop() { return loop_; }

 private:
  StepFunction step_;
  detail::TrainerPlan plan_;
  Loop loop_;
};

}  // namespace stepscope
