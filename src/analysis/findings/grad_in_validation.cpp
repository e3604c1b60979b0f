#include "analysis/findings/rules.h"
#include "profile/text.h"

namespace stepscope::detail::rules {

Result grad_in_validation(const Evidence& run) {
  // Autograd's sequence number moves on with each node that it makes.
  std::int64_t nodes = 0;
  std::int64_t traced_passes = 0;
  for (const CallThread* thread : run.timeline->step_threads) {
    std::int64_t last_sequence = -1;
    for (const NodeIndex index : thread->indices()) {
      const CallNode& node = run.timeline->tree.nodes[index];
      traced_passes += node.kind() == RangeKind::validation ? 1 : 0;
      if (!node.key().in_validation) {
        last_sequence = -1;
      } else if (runs_backward(node)) {
        return std::nullopt;  // The graph is used.
      } else if (const std::int64_t sequence = node.record->sequence;
                 node.kind() == RangeKind::op && sequence >= 0) {
        nodes += last_sequence >= 0 && sequence > last_sequence ? 1 : 0;
        last_sequence = sequence;
      }
    }
  }
  if (nodes == 0) {
    return std::nullopt;
  }
  std::int64_t passes = 0;
  for (const StatisticsEntry& entry : run.data->entries) {
    passes += entry.key->kind == RangeKind::validation ? entry.statistics.count : 0;
  }
  if (passes > traced_passes &&
      traced_passes > 0) {  // Those without a trace are taken to be alike.
    nodes = nodes * passes / traced_passes;
  }
  constexpr double kUsForANode = 2;
  return Finding{
      .id = "grad-in-validation",
      .message = "Validation made " + counted(nodes, "autograd node") +
                 " in the recorded steps, and no backward pass used them. They also keep every "
                 "activation of a batch alive.",
      .change_in_cpp = "Hold a torch::NoGradGuard or c10::InferenceMode during the pass.",
      .change_in_python = "Run the pass under torch.no_grad() or torch.inference_mode().",
      .estimated_saving_us =
          kUsForANode * static_cast<double>(nodes) / static_cast<double>(run.rank->step_count)};
}

}  // namespace stepscope::detail::rules
