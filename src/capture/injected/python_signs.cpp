// The entry points that Python calls in every step.

#include <cstddef>
#include <cstdint>

#include "capture/injected/entry_points.h"
#include "capture/injected/layer_entry_points.h"
#include "capture/injected/thread_signs.h"
#include "capture/samples/python_function.h"

namespace stepscope::injected {
namespace {

constinit std::ptrdiff_t (*from_python)(void*) = nullptr;
constinit void* (*to_python)(std::ptrdiff_t) = nullptr;

void* begin_from_python(void* /*self*/, void* const* arguments, std::ptrdiff_t /*count*/) {
  begin_sign(static_cast<Sign>(from_python(arguments[0])));
  return to_python(0);
}

void* end_from_python(void* /*self*/, void* const* arguments, std::ptrdiff_t /*count*/) {
  end_sign(static_cast<Sign>(from_python(arguments[0])),
           static_cast<std::uintptr_t>(from_python(arguments[1])), from_python(arguments[2]) != 0);
  return to_python(stepscope_injected_layer_state());
}

void* count_from_python(void* /*self*/, void* const* arguments, std::ptrdiff_t /*count*/) {
  count_batch(from_python(arguments[0]), from_python(arguments[1]));
  return to_python(0);
}

void* make_sign_function(detail::MethodDefinition& definition) {
  detail::find_in_python(from_python, "PyLong_AsSsize_t");
  detail::find_in_python(to_python, "PyLong_FromSsize_t");
  return make_python_function(definition);
}

}  // namespace
}  // namespace stepscope::injected

void* stepscope_injected_make_begin() {
  static constinit stepscope::detail::MethodDefinition definition{
      .name = "stepscope_begin", .function = stepscope::injected::begin_from_python};
  return stepscope::injected::make_sign_function(definition);
}

void* stepscope_injected_make_count() {
  static constinit stepscope::detail::MethodDefinition definition{
      .name = "stepscope_count", .function = stepscope::injected::count_from_python};
  return stepscope::injected::make_sign_function(definition);
}

void* stepscope_injected_make_end() {
  static constinit stepscope::detail::MethodDefinition definition{
      .name = "stepscope_end", .function = stepscope::injected::end_from_python};
  return stepscope::injected::make_sign_function(definition);
}
