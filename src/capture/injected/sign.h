#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stepscope::injected {

/// What a program that knows nothing of us shows of its loop.
enum class Sign : std::uint8_t {
  // These last for a while.
  update,
  backward,
  gradients,  ///< A backward pass that only returns them, as `autograd.grad` does.
  zero_grad,
  pass,  ///< A loader is made ready for a pass over its data.
  fetch,
  loading,  ///< A framework gets batches. Passes and fetches inside it still count.
  save,
  compilation,
  // These are instants.
  optimizer_made,
  train_mode,
  eval_mode,
  grad_mode,      ///< Gradients may have been switched on or off.
  sampler_reset,  ///< A C++ loader begins a pass.
  indices_drawn,  ///< A C++ loader begins to read a batch, or has just got one from a worker.
  wait_begins,    ///< On a condition variable, by a thread that has used a C++ loader.
  wait_ends,
};

inline constexpr std::size_t kLastingSigns = 9;

/// For Python, in the order of `Sign`.
inline constexpr std::array kSignNames{"update",      "backward",       "gradients",  "zero_grad",
                                       "pass",        "fetch",          "loading",    "save",
                                       "compilation", "optimizer_made", "train_mode", "eval_mode"};

}  // namespace stepscope::injected
