#pragma once

#include <string>

namespace stepscope::detail {

/// Whether LibTorch has such an operator, as in "aten::add" with the overload "Tensor".
bool is_aten_operator(const std::string& name, const std::string& overload);

}  // namespace stepscope::detail
