#include "model/flops/formulas.h"

#include "model/flops/operands.h"
#include "model/roles.h"

namespace stepscope::detail {

std::optional<Work> work_of(std::string_view name, std::span<const Input> inputs) {
  if (role_of(name) != Role::aten || inputs.empty()) {
    return std::nullopt;
  }
  name.remove_prefix(kAtenPrefix.size());
  name.remove_suffix(name.ends_with('_') ? 1 : 0);
  const Operands operands(inputs);
  for (const auto formula : {product_work, convolution_work, elementwise_work}) {
    if (const std::optional<Work> work = formula(name, operands)) {
      constexpr double kMost = 1e30;  // Only a damaged file's shapes come near.
      const auto is_sane = [](double figure) { return figure >= 0 && figure < kMost; };
      return is_sane(work->flops) && is_sane(work->bytes) ? work : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace stepscope::detail
