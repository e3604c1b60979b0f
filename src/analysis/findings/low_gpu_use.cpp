#include "analysis/findings/rules.h"

namespace stepscope::detail::rules {

Result low_gpu_use(const Evidence& run) {
  const double busy_us = run.device != nullptr ? run.parts.kernel : run.kernel_us;
  if (run.kernel_us == 0 || run.is_over(0.5, busy_us)) {
    return std::nullopt;
  }
  return Finding{
      .id = "low-gpu-use",
      .message = "Kernels keep the device computing for only " + run.of_a_step(busy_us) + ".",
      .change_in_cpp =
          "Mend the other findings first. Then give each kernel more work with a larger batch, or "
          "replay the step with at::cuda::CUDAGraph.",
      .change_in_python =
          "Mend the other findings first. Then give each kernel more work with a larger batch, or "
          "use torch.compile(model, mode=\"reduce-overhead\")."};
}

}  // namespace stepscope::detail::rules
