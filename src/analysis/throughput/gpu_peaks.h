#pragma once

#include <stepscope/export.h>

#include <optional>
#include <string>
#include <string_view>

namespace stepscope::detail {

struct NamedPeak {
  double flops_per_second = 0;
  std::string source{};
};

/// The maker's figure for dense products of that type, which is spelled as in traces. None for a
/// GPU or a type that is not known.
STEPSCOPE_API std::optional<NamedPeak> peak_of_gpu(std::string_view name, std::string_view type);

}  // namespace stepscope::detail
