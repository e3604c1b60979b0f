#include "analysis/throughput/gpu_peaks.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace stepscope::detail {
namespace {

/// In TFLOP/s, without sparsity and with float32 sums. 0 where it has no such arithmetic.
struct GpuPeaks {
  std::string_view model;  ///< Whole words of the name, in lower case.
  double float32;
  bool is_tf32;
  double float16;
  double bfloat16;
};

/// The first that matches stands, so a variant comes before its model.
// NOLINTBEGIN(modernize-use-designated-initializers)
constexpr auto kGpuPeaks = std::to_array<GpuPeaks>({
    {"b200", 1125, true, 2250, 2250},
    {"h200 nvl", 417.5, true, 835.5, 835.5},
    {"h200", 494.7, true, 989.4, 989.4},
    {"gh200", 494.7, true, 989.4, 989.4},
    {"h100 nvl", 417.5, true, 835.5, 835.5},
    {"h100 pcie", 378, true, 756, 756},
    {"h100", 494.7, true, 989.4, 989.4},
    {"l40s", 183, true, 362, 362},
    {"l40", 90.5, true, 181, 181},
    {"l4", 60, true, 121, 121},
    {"a100", 156, true, 312, 312},
    {"a40", 74.8, true, 149.7, 149.7},
    {"a10g", 35, true, 70, 70},
    {"a10", 62.5, true, 125, 125},
    {"rtx a6000", 77.4, true, 154.8, 154.8},
    {"rtx 4090", 82.6, true, 165.2, 165.2},
    {"rtx 3090 ti", 40, true, 80, 80},
    {"rtx 3090", 35.6, true, 71, 71},
    {"t4", 8.1, false, 65, 0},
    {"v100 pcie", 14, false, 112, 0},
    {"v100", 15.7, false, 125, 0},
    {"mi300x", 653.7, true, 1307.4, 1307.4},
    {"mi210", 45.3, false, 181, 181},
});
// NOLINTEND(modernize-use-designated-initializers)

}  // namespace

std::optional<NamedPeak> peak_of_gpu(std::string_view name, std::string_view type) {
  std::string words = ' ' + lower_case(std::string(name)) + ' ';
  std::ranges::replace(words, '-', ' ');
  const auto has = [&](std::string_view part) {
    return words.find(' ' + std::string(part) + ' ') != std::string::npos;
  };
  const auto* gpu = std::ranges::find_if(kGpuPeaks, has, &GpuPeaks::model);
  // These have a whole GPU's name, and only a part of its power.
  if (gpu == kGpuPeaks.end() || has("mig") || has("laptop") || has("grid")) {
    return std::nullopt;
  }
  const auto peak = [&](double tflops, std::string_view type_name) -> std::optional<NamedPeak> {
    const NamedPeak found{.flops_per_second = tflops * 1e12,
                          .source = std::string(name) + ", " + std::string(type_name)};
    return tflops > 0 ? std::optional(found) : std::nullopt;
  };
  if (type == "float") {
    return peak(gpu->float32, gpu->is_tf32 ? "float32 as TF32" : "float32");
  }
  if (type == "c10::Half") {
    return peak(gpu->float16, "float16");
  }
  return type == "c10::BFloat16" ? peak(gpu->bfloat16, "bfloat16") : std::nullopt;
}

}  // namespace stepscope::detail
