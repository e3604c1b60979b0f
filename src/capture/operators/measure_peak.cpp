#include <stepscope/measure_peak.h>

#include <ATen/ops/add.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <limits>

#include "base/clock.h"

namespace stepscope {
namespace {

double best_calls_per_second(const auto& call) {
  using detail::Clock;
  constexpr std::int64_t kTimeAllowedNs = 200'000'000;
  constexpr int kFewestCalls = 3;
  std::int64_t fastest_ns = std::numeric_limits<std::int64_t>::max();
  const std::int64_t end_ns = Clock::steady_now() + kTimeAllowedNs;
  for (int calls = 0; calls < kFewestCalls || Clock::steady_now() < end_ns; ++calls) {
    const std::int64_t start_ns = Clock::steady_now();
    call();
    fastest_ns = std::min(fastest_ns, Clock::steady_now() - start_ns);
  }
  return 1e9 / static_cast<double>(fastest_ns);
}

}  // namespace

Peak measure_peak() {
  const at::RecordFunctionGuard unobserved(false);
  // Ones, so that the program's random numbers stay as they would have been.
  const auto ones = [](at::IntArrayRef shape) { return at::ones(shape, at::kFloat); };
  constexpr std::int64_t kSide = 1024;
  const at::Tensor factor = ones({kSide, kSide});
  at::Tensor product = ones({kSide, kSide});
  constexpr std::int64_t kLength = std::int64_t{1} << 24U;
  const at::Tensor left = ones({kLength});
  const at::Tensor right = ones({kLength});
  at::Tensor sum = ones({kLength});
  return {.flops_per_second = 2.0 * kSide * kSide * kSide *
                              best_calls_per_second([&] { at::mm_out(product, factor, factor); }),
          .bytes_per_second = 3.0 * kLength * sizeof(float) *
                              best_calls_per_second([&] { at::add_out(sum, left, right); })};
}

}  // namespace stepscope
