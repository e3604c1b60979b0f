#include "capture/operators/aten_names.h"

#include <ATen/core/ATenOpList.h>
#include <ATen/core/operator_name.h>

namespace stepscope::detail {

bool is_aten_operator(const std::string& name, const std::string& overload) {
  return !at::is_custom_op({name, overload});
}

}  // namespace stepscope::detail
