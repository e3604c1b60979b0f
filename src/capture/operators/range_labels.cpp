#include "capture/operators/range_labels.h"

#include <memory>
#include <optional>

#include "capture/operators/callbacks.h"
#include "capture/samples/thread_labels.h"
#include "model/key.h"

namespace stepscope::detail {
namespace {

struct LabelContext final : at::ObserverContext {
  explicit LabelContext(Label label) : range(std::in_place, label) {}

  std::optional<LabelledRange> range;
};

std::unique_ptr<at::ObserverContext> start_label(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  if (function.isAsync() || names_collective(name) || name.starts_with(kStepPrefix)) {
    return nullptr;
  }
  return std::make_unique<LabelContext>(label_for(name));
}

void end_label(const at::RecordFunction& /*function*/, at::ObserverContext* context) {
  if (context != nullptr) {
    static_cast<LabelContext*>(context)->range.reset();
  }
}

constinit CallbackSwitch* label_callback = nullptr;

[[gnu::constructor]] void add_label_callback() {
  label_callback = new CallbackSwitch(
      {at::RecordFunctionCallback(start_label, end_label).scopes({at::RecordScope::USER_SCOPE})});
}

}  // namespace

void set_labelling_ranges(bool is_on) {
  label_callback->choose(is_on ? std::optional<std::size_t>(0) : std::nullopt);
}

}  // namespace stepscope::detail
