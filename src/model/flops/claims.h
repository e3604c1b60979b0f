#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace stepscope::detail {

/// A call that has a formula.
struct FlopClaim {
  std::size_t index = 0;  ///< The caller's own.
  std::int64_t end_ns = 0;
  double flops = 0;
  bool is_granted = true;
};

/// For a source that has no tensors to look at, and one thread's calls in order of start. The
/// outermost call takes the count, unless a call inside it does twice its work or more: under
/// `vmap`, the outer call shows the shapes of one sample only.
STEPSCOPE_API void settle_claims(std::span<FlopClaim> claims);

}  // namespace stepscope::detail
