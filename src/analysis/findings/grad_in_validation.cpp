#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {

Result grad_in_validation(const Evidence& run) {
  const std::int64_t nodes = run.totals->validation_nodes;
  if (nodes == 0 || run.totals->validation_runs_backward) {
    return std::nullopt;
  }
  Evidence whole_run = run;
  whole_run.samples = view_samples(run.data->samples);
  const SampleShare in_validation(whole_run, [](const SampleView& each) {
    return each.context->phase == kValidationName && each.facts.in_operator;
  });
  constexpr double kUsForANode = 2;
  return Finding{
      .id = "grad-in-validation",
      .message = "Validation made " + counted(nodes, "autograd node") +
                 " in the recorded steps, and no backward pass used them. They also keep every "
                 "activation of a batch alive.",
      .change_in_cpp = "Hold a torch::NoGradGuard or c10::InferenceMode during the pass.",
      .change_in_python = "Run the pass under torch.no_grad() or torch.inference_mode().",
      .estimated_saving_us = kUsForANode * static_cast<double>(nodes) / run.counted_steps,
      .location = in_validation.location()};
}

}  // namespace stepscope::detail::rules
