#include <c10/core/ScalarType.h>
#include <c10/core/ScalarTypeToTypeMeta.h>

#include "capture/session/engine.h"

namespace stepscope::detail {

std::vector<std::string> input_type_names() {
  std::vector<std::string> names(kFirstDtype);
  names[kScalarInput] = "Scalar";
  names[kScalarListInput] = "ScalarList";
  names[kTensorListInput] = "TensorList";
  for (int dtype = 0; dtype < static_cast<int>(c10::ScalarType::Undefined); ++dtype) {
    names.emplace_back(c10::scalarTypeToTypeMeta(static_cast<c10::ScalarType>(dtype)).name());
  }
  return names;
}

}  // namespace stepscope::detail
