#pragma once

#include <stepscope/export.h>

#include <optional>
#include <span>
#include <string_view>

#include "model/key.h"

// FLOPs and bytes moved, from an operator's inputs. docs/flops.md gives the rules.

namespace stepscope::detail {

/// None if there is no formula, or the inputs do not fit it.
STEPSCOPE_API std::optional<Work> work_of(std::string_view name, std::span<const Input> inputs);

/// Whether shapes are not enough, and the formula reads `Input::values`.
inline bool needs_values(std::string_view name) {
  return name.starts_with("aten::conv") || name == "aten::_convolution" ||
         name == "aten::batch_norm" || name == "aten::native_batch_norm";
}

}  // namespace stepscope::detail
