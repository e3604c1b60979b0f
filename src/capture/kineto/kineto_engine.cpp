#include <torch/csrc/autograd/profiler_kineto.h>

#include <array>
#include <atomic>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "capture/cupti/accelerator.h"
#include "capture/kineto/kineto_device.h"
#include "capture/kineto/kineto_exit.h"
#include "capture/kineto/kineto_replay.h"
#include "capture/kineto/open_ranges.h"
#include "capture/session/engine.h"

namespace stepscope::detail {
namespace {

namespace stock = torch::autograd::profiler;
namespace stock_impl = torch::profiler::impl;

// LibTorch's profiler keeps kilobytes an operator until it stops, so no window stays open for long.
constexpr std::int64_t kLongestWindowSteps = 50;

bool stock_profiler_is_running() {
  return stock_impl::profilerEnabled() || stock::isProfilerEnabledInMainThread();
}

void show_marker(std::string_view prefix, std::size_t number) {
  const at::RecordFunctionGuard even_if_the_user_switched_it_off(true);
  at::RecordFunction marker(at::RecordScope::USER_SCOPE);
  const std::string name = std::string(prefix) + std::to_string(number);
  marker.before(std::string_view(name), c10::ArrayRef<const c10::IValue>{});
}

stock_impl::ActivityType stock_activity(ProfilerActivity activity) {
  using Type = stock_impl::ActivityType;
  constexpr std::array kTypes{Type::CPU,  Type::CUDA, Type::XPU,
                              Type::MTIA, Type::HPU,  Type::PrivateUse1};
  return kTypes.at(static_cast<std::size_t>(activity));
}

constinit std::atomic<bool> window_is_open{false};

class KinetoEngine final : public OperatorSource {
 public:
  KinetoEngine(Recorder& recorder, const RunInfo& wanted, std::optional<ProfilerActivity> device,
               void (*on_thread_exit)())
      : recorder_(&recorder),
        device_(device),
        replay_(recorder, wanted.counts_flops),
        config_(stock_impl::ProfilerState::KINETO, wanted.has_shapes, wanted.has_memory,
                wanted.has_stacks),
        on_thread_exit_(on_thread_exit) {
    replay_.record_values(wanted.records_values);
    if (stock_profiler_is_running()) {
      throw std::logic_error(
          "stepscope: Engine::kineto cannot start while LibTorch's own profiler is running; stop "
          "that first, or use Engine::native, which works beside it");
    }
  }

  void describe(RunInfo& run) const override {
    run.has_tensor_lists = KinetoReplay::reports_tensor_lists();
    run.start_ns = Clock::unix_now();
    run.unseen =
        "the kineto engine does not see data-loader workers or other threads of the program; "
        "Engine::native does";
  }

  void find_owners() override { replay_.find_owners(); }

  void resume() override {
    if (stock_profiler_is_running()) {
      throw std::runtime_error("LibTorch's own profiler is in use");
    }
    const std::set activities{stock_impl::ActivityType::CPU,
                              stock_activity(device_.value_or(ProfilerActivity::cpu))};
    stock::prepareProfiler(config_, activities);
    stock::enableProfiler(config_, activities);
    window_thread_ = std::this_thread::get_id();
    open_ranges_.emplace();
    window_is_open = true;
    watch_thread_exit(on_thread_exit_);
    let_forked_children_exit();
  }

  void pause() override {
    if (!open_ranges_) {
      return;
    }
    window_is_open = false;
    open_ranges_->end_all();
    open_ranges_.reset();
    watch_thread_exit(nullptr);
    const std::vector<Mark> marks = std::exchange(marks_, {});
    if (!stock_impl::profilerEnabled()) {
      throw std::runtime_error("other code stopped LibTorch's profiler while we were using it");
    }
    const auto result = stop_stock_profiler();
    const bool needs_tree = config_.with_stack || config_.profile_memory;
    const KinetoTree tree = needs_tree ? read_tree(*result) : KinetoTree();
    if (!device_) {
      replay_.replay(result->events(), tree, marks);
      return;
    }
    const KinetoDevice device = read_device(*result);
    // Our own wait is a runtime call, so a working CUPTI always has one to report.
    missed_device_ =
        has_waited_ && device_ == ProfilerActivity::cuda && device.records.calls.empty();
    std::vector<stock::KinetoEvent> events = result->events();
    std::erase_if(events, [&](const stock::KinetoEvent& event) {
      return device.not_operators.contains({event.startNs(), event.correlationId()});
    });
    replay_.replay(events, tree, marks);
    recorder_->add(device.records);
    recorder_->waits_for_device();  // It accounts for them while their names last.
  }

  void mark(Mark mark) override {
    show_marker(kMarkPrefix, marks_.size());
    marks_.push_back(std::move(mark));
  }

  [[nodiscard]] bool needs_break(bool cycle_ends, std::int64_t window_steps) const override {
    return cycle_ends || window_steps >= kLongestWindowSteps;
  }

  [[nodiscard]] bool missed_device() const override { return missed_device_; }

  void check_thread() const override {
    if (open_ranges_ && window_thread_ != std::this_thread::get_id()) {
      throw std::logic_error(
          "stepscope: Engine::kineto must be stepped and stopped on the thread that started it; "
          "call from there, or use Engine::native");
    }
  }

 private:
  /// It reports only the work that has ended, so the device is waited for, once for each window.
  [[nodiscard]] std::unique_ptr<stock::ProfilerResult> stop_stock_profiler() {
    try {
      has_waited_ = device_ && synchronize_devices(*device_);
    } catch (...) {
      stock::disableProfiler();
      throw;
    }
    return stock::disableProfiler();
  }

  Recorder* recorder_;
  std::optional<ProfilerActivity> device_;
  KinetoReplay replay_;
  stock_impl::ProfilerConfig config_;
  void (*on_thread_exit_)();

  std::optional<OpenRanges> open_ranges_;  ///< Set while a window is open.
  std::thread::id window_thread_;
  std::vector<Mark> marks_;
  bool has_waited_ = false;
  bool missed_device_ = false;
};

}  // namespace

void mark_layer_for_kineto(LayerId layer) {
  if (window_is_open.load(std::memory_order_relaxed)) {
    show_marker(kLayerPrefix, layer);
  }
}

std::unique_ptr<OperatorSource> make_kineto_engine(Recorder& recorder, const RunInfo& wanted,
                                                   std::optional<ProfilerActivity> device,
                                                   void (*on_thread_exit)()) {
  return std::make_unique<KinetoEngine>(recorder, wanted, device, on_thread_exit);
}

}  // namespace stepscope::detail
