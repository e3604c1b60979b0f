#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "model/roles.h"

namespace stepscope::detail::rules {

Result communication(const Evidence& run) {
  // On the host, a collective's range also covers the operators that run beside it.
  const double exposed_us =
      run.device != nullptr ? run.parts.communication : run.phase_us("communication");
  if (!run.is_over(kCommunicationShare, exposed_us)) {
    return std::nullopt;
  }
  return Finding{
      .id = "communication",
      .message = "Communication that no computing hides takes " + run.of_a_step(exposed_us) + ".",
      .change_in_cpp =
          "Exchange gradients less often, by adding them up over several batches; or start each "
          "bucket's all-reduce as soon as its gradients are ready.",
      .change_in_python =
          "Exchange gradients less often, by adding them up under model.no_sync(); or send less, "
          "with register_comm_hook(None, fp16_compress_hook).",
      .estimated_saving_us = exposed_us,
      .location = line_of_operators(
          run, [](std::string_view name) { return role_of(name) == Role::collective_call; })};
}

}  // namespace stepscope::detail::rules
