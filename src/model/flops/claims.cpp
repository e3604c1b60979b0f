#include "model/flops/claims.h"

#include <vector>

namespace stepscope::detail {

void settle_claims(std::span<FlopClaim> claims) {
  std::vector<FlopClaim*> open;
  for (FlopClaim& claim : claims) {
    while (!open.empty() && (open.back()->end_ns < claim.end_ns ||
                             (claim.flops > 0 && claim.flops >= 2 * open.back()->flops))) {
      open.back()->is_granted = open.back()->end_ns < claim.end_ns;
      open.pop_back();
    }
    open.push_back(&claim);
  }
  std::int64_t counted_until_ns = INT64_MIN;
  for (FlopClaim& claim : claims) {
    claim.is_granted = claim.is_granted && claim.end_ns > counted_until_ns;
    counted_until_ns = claim.is_granted ? claim.end_ns : counted_until_ns;
  }
}

}  // namespace stepscope::detail
