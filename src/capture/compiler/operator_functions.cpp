// Lets Python record a call as an operator. torch's own fast way works only under its profiler,
// and its other ways make a user's range.

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include <memory>
#include <vector>

#include "capture/compiler/compiler_entry_points.h"
#include "capture/samples/python_function.h"

namespace stepscope::detail {
namespace {

struct PythonConversions {
  const char* (*text_of)(void*) = nullptr;
  void* (*address_of)(void*) = nullptr;
  void* (*build_value)(const char*, ...) = nullptr;
};
constinit PythonConversions conversions;

void* is_observed(void* /*self*/, void* const* /*arguments*/, std::ptrdiff_t /*count*/) {
  return conversions.build_value(
      "i",
      static_cast<int>(at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION).has_value()));
}

void* begin_operator(void* /*self*/, void* const* arguments, std::ptrdiff_t count) {
  const char* name = count > 0 ? conversions.text_of(arguments[0]) : "";
  if (name == nullptr) {
    return nullptr;
  }
  auto range = std::make_unique<at::RecordFunction>(at::RecordScope::FUNCTION);
  if (range->isActive()) {
    std::vector<c10::IValue> inputs;
    for (std::ptrdiff_t index = 1; index < count && range->needsInputs(); ++index) {
      using Tensor = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
      inputs.emplace_back(at::TensorBase(Tensor::reclaim_copy(
          static_cast<c10::TensorImpl*>(conversions.address_of(arguments[index])))));
    }
    range->before(std::string_view(name),
                  c10::ArrayRef<const c10::IValue>(inputs.data(), inputs.size()));
  }
  return conversions.build_value("k", reinterpret_cast<std::uintptr_t>(range.release()));
}

void* end_operator(void* /*self*/, void* const* arguments, std::ptrdiff_t count) {
  delete static_cast<at::RecordFunction*>(count > 0 ? conversions.address_of(arguments[0])
                                                    : nullptr);
  return conversions.build_value("");
}

}  // namespace
}  // namespace stepscope::detail

void* stepscope_compiler_make_operator_functions() {
  using namespace stepscope::detail;
  static constinit MethodDefinition ask{.name = "stepscope_is_observed", .function = is_observed};
  static constinit MethodDefinition begin{.name = "stepscope_begin", .function = begin_operator};
  static constinit MethodDefinition end{.name = "stepscope_end", .function = end_operator};
  find_in_python(conversions.text_of, "PyUnicode_AsUTF8");
  find_in_python(conversions.address_of, "PyLong_AsVoidPtr");
  find_in_python(conversions.build_value, "Py_BuildValue");
  return conversions.build_value("(NNN)", make_python_function(ask), make_python_function(begin),
                                 make_python_function(end));
}
