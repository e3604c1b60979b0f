#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "model/range_names.h"

namespace stepscope::detail::rules {
namespace {

/// Our own sessions do not describe the device, but LibTorch 2.11 runs on none below capability 7.
bool has_tensor_cores(const Evidence& run) {
  const auto& devices = run.data->run.devices;
  const bool is_amd = std::ranges::any_of(run.entries, [](const StatisticsEntry* entry) {
    return entry->key->kind == RangeKind::runtime && entry->key->name.starts_with("hip");
  });
  return !is_amd &&
         (devices.empty()
              ? run.data->run.source != Source::torch_trace
              : std::ranges::min(devices, {}, &DeviceInfo::compute_major).compute_major >= 7);
}

}  // namespace

Result tensor_cores(const Evidence& run) {
  if (run.device == nullptr) {
    return std::nullopt;
  }
  const double eligible_us = run.per_device_step_us(run.device->product_ns);
  const double used_us = run.per_device_step_us(run.device->tensor_core_ns);
  const double unused_us = eligible_us - used_us;
  if (used_us > 0.05 * eligible_us || !run.is_over(0.05, unused_us) || !has_tensor_cores(run)) {
    return std::nullopt;
  }
  return Finding{
      .id = "tensor-cores",
      .message = "Products and convolutions run for " + run.of_a_step(unused_us) +
                 " in kernels whose names show no Tensor Cores.",
      .change_in_cpp =
          "Run forward in half precision, with at::autocast::set_autocast_enabled(at::kCUDA, "
          "true); or, from capability 8, call at::globalContext().setAllowTF32CuBLAS(true).",
      .change_in_python =
          "Run forward under torch.autocast(\"cuda\"); or, from capability 8, call "
          "torch.set_float32_matmul_precision(\"high\").",
      .estimated_saving_us = unused_us / 2,
      .location = line_of_operators(run, can_use_tensor_cores)};
}

}  // namespace stepscope::detail::rules
