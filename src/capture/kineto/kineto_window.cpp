#include "capture/kineto/kineto_window.h"

#include <torch/csrc/autograd/profiler_kineto.h>

#include <array>
#include <atomic>
#include <set>
#include <stdexcept>
#include <string>

#include "capture/cupti/accelerator.h"
#include "capture/kineto/kineto_exit.h"
#include "capture/kineto/kineto_replay.h"
#include "capture/kineto/window_padding.h"
#include "capture/session/engine.h"

namespace torch::autograd::profiler {
// Weak, so that it is null in a release that lacks it.
// NOLINTNEXTLINE(readability-redundant-declaration, readability-identifier-naming)
[[gnu::weak, gnu::visibility("default")]] bool isKinetoStopped();
}  // namespace torch::autograd::profiler

namespace stepscope::detail {
namespace {

namespace stock = torch::autograd::profiler;
namespace stock_impl = torch::profiler::impl;

stock_impl::ActivityType stock_activity(ProfilerActivity activity) {
  using Type = stock_impl::ActivityType;
  constexpr std::array kTypes{Type::CPU,  Type::CUDA, Type::XPU,
                              Type::MTIA, Type::HPU,  Type::PrivateUse1};
  return kTypes.at(static_cast<std::size_t>(activity));
}

/// A release that has a state for PrivateUse1 starts that backend's profiler in no other.
template <class State = stock_impl::ProfilerState>
State stock_state(stock_impl::ActivityType activity) {
  if constexpr (requires { State::KINETO_PRIVATEUSE1; }) {
    if (activity == stock_impl::ActivityType::PrivateUse1) {
      return State::KINETO_PRIVATEUSE1;
    }
  }
  return State::KINETO;
}

constinit std::atomic<bool> window_is_open{false};

}  // namespace

KinetoWindow::KinetoWindow(const RunInfo& wanted, std::optional<ProfilerActivity> device,
                           void (*on_thread_exit)())
    : device_(device) {
  if (libtorch_profiler_is_running()) {
    throw std::runtime_error("LibTorch's own profiler is in use");
  }
  const stock_impl::ActivityType activity = stock_activity(device.value_or(ProfilerActivity::cpu));
  const stock_impl::ProfilerConfig config(stock_state(activity), wanted.has_shapes,
                                          wanted.has_memory, wanted.has_stacks);
  const std::set activities{stock_impl::ActivityType::CPU, activity};
  stock::prepareProfiler(config, activities);
  stock::enableProfiler(config, activities);
  window_is_open = true;
  watch_thread_exit(on_thread_exit);
  let_forked_children_exit();
  if (device) {
    pad_window();
  }
}

KinetoWindow::Closed KinetoWindow::close() {
  window_is_open = false;
  open_ranges_.end_all();
  watch_thread_exit(nullptr);
  Closed closed;
  if (!stock_impl::profilerEnabled()) {
    return closed;
  }
  try {
    // Kineto reports only the work that has ended.
    closed.has_waited = device_ && synchronize_devices(*device_);
  } catch (...) {
    stock::disableProfiler();
    throw;
  }
  closed.has_overflowed = has_overflowed();
  closed.result = stock::disableProfiler();
  return closed;
}

void KinetoWindow::show_marker(std::string_view prefix, std::size_t number) {
  const at::RecordFunctionGuard even_if_the_user_switched_it_off(true);
  at::RecordFunction marker(at::RecordScope::USER_SCOPE);
  const std::string name = std::string(prefix) + std::to_string(number);
  marker.before(std::string_view(name), c10::ArrayRef<const c10::IValue>{});
}

bool KinetoWindow::has_overflowed() const {
  // Without a device, the flag may be left over from an earlier window.
  return device_ && &stock::isKinetoStopped != nullptr && stock::isKinetoStopped();
}

void mark_layer_for_kineto(LayerId layer) {
  if (window_is_open.load(std::memory_order_relaxed)) {
    KinetoWindow::show_marker(kLayerPrefix, layer);
  }
}

}  // namespace stepscope::detail
