#pragma once

#include <cstdint>

namespace stepscope::detail {

/// What a stretch of a step was spent on. Where several overlap, the last here wins.
enum class Activity : std::uint8_t {
  none,
  undecided,
  undecided_with_gradients,
  collective,
  optimizer_step,  ///< Python's range, which may have forward and backward inside it.
  forward,
  collective_call,
  update,
  zero_grad,
  backward,
  data_wait,
  marked,
  compilation,
  validation,
};

/// Whether it is of operators that follow one another, so that the gaps between them count too.
constexpr bool is_of_operators(Activity activity) {
  return activity <= Activity::backward && activity != Activity::collective &&
         activity != Activity::optimizer_step && activity != Activity::zero_grad;
}

}  // namespace stepscope::detail
