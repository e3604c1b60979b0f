#include "tables/event_arguments.h"

#include <algorithm>

#include "model/roles.h"

namespace stepscope::detail {

EventArgumentFiller::EventArgumentFiller(const RunInfo& run, const CallTree& calls)
    : has_shapes_(run.has_shapes),
      types_show_scalars_(run.source != Source::torch_trace ||
                          std::ranges::any_of(calls.nodes, [](const CallNode& node) {
                            return node.key().values != nullptr;
                          })) {}

void EventArgumentFiller::fill(Event& event, const Key& key) const {
  bool may_have_values = false;
  for (const Input& input : key.inputs) {
    event.input_shapes.push_back(input.shape);
    event.input_dtypes.push_back(input.type);
    may_have_values = may_have_values || !types_show_scalars_ || input.type.starts_with("Scalar");
  }
  if (key.values) {
    event.concrete_inputs = key.values->inputs;
    event.kwinputs = key.values->keywords;
  } else if (!may_have_values) {
    event.concrete_inputs.emplace(key.inputs.size());
  }
  // The dispatcher passes every argument by position. Without shapes, torch keeps no keywords.
  const bool has_none =
      !has_shapes_ || key.name.starts_with(kAtenPrefix) || !is_operator_or_user_range(key.kind);
  if (!event.kwinputs && has_none) {
    event.kwinputs.emplace();
  }
}

}  // namespace stepscope::detail
