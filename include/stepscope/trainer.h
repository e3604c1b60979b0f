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

/// `torch::Tensor`, recognised by its methods, since this header does not include LibTorch.
template <class T>
concept TensorLike = requires(const T& tensor) {
  { tensor.numel() } -> std::convertible_to<std::int64_t>;
  tensor.template item<double>();
};

/// False for a tensor that is undefined, complex, or has a shape but no data.
bool has_real_values(const TensorLike auto& tensor) {
  if constexpr (requires { tensor.defined() && tensor.is_meta() && tensor.is_complex(); }) {
    return tensor.defined() && !tensor.is_meta() && !tensor.is_complex();
  } else {
    return true;
  }
}

/// The loss in what a step or validation function returned, if there is one.
template <class Result>
std::optional<double> loss_in(const Result& result) {
  if constexpr (std::is_arithmetic_v<Result>) {
    return static_cast<double>(result);
  } else if constexpr (TensorLike<Result>) {
    return has_real_values(result) && result.numel() == 1
               ? std::optional<double>(result.template item<double>())
               : std::nullopt;
  } else if constexpr (requires { result.has_value() ? &*result : nullptr; }) {
    return result.has_value() ? loss_in(*result) : std::nullopt;
  } else {
    return std::nullopt;
  }
}

/// Calls a step or validation function in whichever form it takes, and logs a returned loss.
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
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
    } else if (const std::optional<double> loss = loss_in(call())) {
      loop.log("loss", *loss);
    }
  } catch (...) {
    loop.report_exception(std::current_exception());
    throw;
  }
}

/// The part of `Trainer` that does not depend on the user's types.
class STEPSCOPE_API TrainerPlan {
 public:
  /// The calls of a `BatchSource`.
  struct Batches {
    std::function<void()> rewind;
    std::function<bool()> fetch;
    std::function<void()> put_back;
    EpochLength length;
  };

  void add_validation(std::function<void()> pass, Trigger trigger);
  /// `train` runs the step function on the batch that was fetched last.
  void fit(Loop& loop, const FitOptions& options, const Batches& batches,
           const std::function<void()>& train);

 private:
  struct Validation {
    std::function<void()> pass;
    Trigger trigger;
  };

  void validate_in_step(const Loop& loop) const;
  void validate_after_epoch(Context& context) const;

  std::vector<Validation> validations_;
};

}  // namespace detail

/// The loop written for you. The step function takes `(batch)`, `(batch, Loop&)` or
/// `(batch, Context&)`; if it returns a number or a tensor of one element, that is logged as
/// "loss", which waits for the tensor's device.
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
    detail::BatchSource<Range&> source(range);
    plan_.fit(loop_, options,
              {.rewind = [&] { source.rewind(); },
               .fetch = [&] { return source.fetch(); },
               .put_back = [&] { source.put_back(); },
               .length = [&] { return source.length(); }},
              [&] { detail::call_with_batch(step_, source.batch(), loop_); });
  }

  [[nodiscard]] Loop& loop() { return loop_; }

 private:
  StepFunction step_;
  detail::TrainerPlan plan_;
  Loop loop_;
};

}  // namespace stepscope
