#pragma once

#include <stepscope/export.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

namespace stepscope {

/// A test on the count of steps done, which is `step + 1`: `every(100)` fires on step 99.
class Trigger {
 public:
  /// An unset trigger fires on every step.
  Trigger() = default;

  template <class Predicate>
    requires(!std::same_as<Predicate, Trigger> &&
             std::is_invocable_r_v<bool, Predicate&, std::int64_t>)
  Trigger(Predicate predicate) : predicate_(std::move(predicate)) {}

  bool operator()(std::int64_t steps_done) const { return !predicate_ || predicate_(steps_done); }
  [[nodiscard]] bool is_set() const { return static_cast<bool>(predicate_); }

 private:
  std::function<bool(std::int64_t)> predicate_;
};

STEPSCOPE_API Trigger every(std::int64_t interval);
STEPSCOPE_API Trigger once(std::int64_t count);
/// Fires on counts above `count`.
STEPSCOPE_API Trigger after(std::int64_t count);
/// Fires on counts below `count`.
STEPSCOPE_API Trigger before(std::int64_t count);
/// Fires at 1, 2, 4, 8 and so on up to `cap`, then on every multiple of `cap`.
STEPSCOPE_API Trigger doubling(std::int64_t cap = std::numeric_limits<std::int64_t>::max());

STEPSCOPE_API Trigger operator&&(Trigger left, Trigger right);
STEPSCOPE_API Trigger operator||(Trigger left, Trigger right);
STEPSCOPE_API Trigger operator!(Trigger trigger);

}  // namespace stepscope
