#include "capture/operators/current_node.h"

#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include "capture/models/parameter_map.h"

namespace stepscope::detail {

BackwardNode current_node(const ParameterMap* parameters) {
  const auto node = torch::autograd::get_current_node();
  if (!node) {
    return {};
  }
  BackwardNode found{.sequence = static_cast<std::int64_t>(node->sequence_nr()),
                     .forward_thread = node->thread_id()};
  if (found.sequence < 0 && parameters != nullptr) {
    if (const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node.get())) {
      const auto* entry = parameters->find(*leaf->variable.unsafeGetTensorImpl());
      found.layer = entry != nullptr ? entry->layer : 0;
    }
  }
  return found;
}

}  // namespace stepscope::detail
