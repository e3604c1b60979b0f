#include <ATen/EmptyTensor.h>

#include <algorithm>
#include <array>
#include <limits>

#include "capture/operators/observer_callbacks.h"
#include "capture/session/engine.h"

namespace stepscope::detail {
namespace {

constinit thread_local ThreadLog* timed_log = nullptr;

template <bool kWithShapes>
[[gnu::flatten]] std::unique_ptr<at::ObserverContext> start_timed_range(
    const at::RecordFunction& function) {
  return begin_range<kWithShapes>(function, ObserverAttachment::unchecked_locals(), *timed_log);
}

/// Does what LibTorch's dispatcher and our callbacks do round a typical operator. No operator runs,
/// and the callbacks are passed by hand, so no other observer sees any of it.
template <bool kWithShapes>
double measure_ns() {
  Recorder recorder({.max_keys = 16, .type_names = input_type_names()});
  const std::shared_ptr<ThreadLog> log = recorder.threads()->add({});
  recorder.apply({.type = Mark::Type::open_step}, log, 0);
  timed_log = log.get();
  ObserverAttachment::prepare_thread();

  at::StepCallbacks callbacks(0, at::RecordScope::FUNCTION);
  callbacks.callbacks_.push_back({start_timed_range<kWithShapes>, end_range});
  callbacks.needs_inputs_ = kWithShapes;
  const at::Tensor tensor = at::detail::empty_cpu({0, 0}, at::kFloat);
  constexpr std::array<std::int64_t, 2> kSizes{};
  const auto observe_one = [&] {
    at::RecordFunction function{at::StepCallbacks(callbacks)};
    if constexpr (kWithShapes) {
      const std::array<c10::IValue, 4> inputs{tensor, tensor, c10::IntArrayRef(kSizes), 1};
      function.before("aten::example", c10::ArrayRef<const c10::IValue>(inputs.data(), 4));
    } else {
      function.before("aten::example");
    }
  };

  constexpr int kRounds = 8;
  constexpr int kCalls = 64;
  std::int64_t fastest_ns = std::numeric_limits<std::int64_t>::max();
  for (int round = 0; round < kRounds; ++round) {
    const std::int64_t start_ns = Clock::steady_now();
    for (int call = 0; call < kCalls; ++call) {
      observe_one();
    }
    fastest_ns = std::min(fastest_ns, Clock::steady_now() - start_ns);
  }
  return static_cast<double>(fastest_ns) / kCalls;
}

}  // namespace

double least_cost_per_range_ns(bool with_shapes) {
  static const double with = measure_ns<true>();
  static const double without = measure_ns<false>();
  return with_shapes ? with : without;
}

}  // namespace stepscope::detail
