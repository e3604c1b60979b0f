#include "analysis/throughput/gpu_peaks.h"
#include "support/checks.h"

namespace test {
namespace {

double tflops_of(std::string_view gpu, std::string_view type) {
  const auto peak = stepscope::detail::peak_of_gpu(gpu, type);
  return peak ? peak->flops_per_second / 1e12 : 0;
}

TEST_CASE("a GPU is known by the whole words of its name") {
  constexpr std::string_view kBfloat = "c10::BFloat16";
  CHECK(tflops_of("NVIDIA H100 80GB HBM3", kBfloat) == Approx(989.4));
  CHECK(tflops_of("NVIDIA H100 PCIe", kBfloat) == Approx(756));
  CHECK(tflops_of("NVIDIA A100-SXM4-40GB", "float") == Approx(156));
  CHECK(tflops_of("NVIDIA A10", kBfloat) == Approx(125));
  CHECK(tflops_of("NVIDIA L40S", kBfloat) == Approx(362));
  CHECK(tflops_of("Tesla V100-PCIE-16GB", "c10::Half") == Approx(112));
  for (const char* unknown : {"NVIDIA RTX A1000", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "Tesla T4",
                              "NVIDIA GeForce RTX 4090 Laptop GPU", ""}) {
    CHECK(tflops_of(unknown, kBfloat) == 0);
  }
  CHECK(tflops_of("NVIDIA H200", "double") == 0);
}

}  // namespace
}  // namespace test
