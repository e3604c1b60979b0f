#include <torch/csrc/autograd/profiler_kineto.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/clock.h"
#include "capture/cupti/accelerator.h"
#include "capture/kineto/kineto_device.h"
#include "capture/kineto/kineto_replay.h"
#include "capture/kineto/kineto_window.h"
#include "capture/kineto/tensor_notes.h"
#include "capture/kineto/window_padding.h"
#include "capture/kineto/window_size.h"
#include "capture/session/engine.h"

namespace stepscope::detail {
namespace {

class KinetoEngine final : public OperatorSource {
 public:
  KinetoEngine(Recorder& recorder, const RunInfo& wanted, std::shared_ptr<Watchlist> models,
               std::optional<ProfilerActivity> device, void (*on_thread_exit)())
      : recorder_(&recorder),
        wanted_(wanted),
        models_(std::move(models)),
        device_(device),
        owes_device_records_(device.has_value()),
        replay_(recorder, wanted.counts_flops, !device),
        on_thread_exit_(on_thread_exit) {
    replay_.record_values(wanted.records_values);
    if (libtorch_profiler_is_running()) {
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

  void find_owners() override {
    replay_.find_owners();
    if (note_taker_) {
      note_taker_->set_parameters(models_->parameters());
    } else if (window_ && window_->is_on_this_thread()) {
      note_taker_ = std::make_unique<TensorNoteTaker>(models_->parameters());
    }
  }

  /// It opens the window early, and what comes before the first mark is left out. Only preparing
  /// LibTorch's profiler would be cheaper. But if other code then ran that profiler, nothing would
  /// tell us, and starting ours would crash.
  void prepare() override {
    drop_spent_warm_up();
    if (!window_ && device_ && !libtorch_profiler_is_running()) {
      open_window();
    }
    ++warm_up_steps_;
  }

  void resume() override {
    drop_spent_warm_up();
    if (!window_) {
      open_window();
    }
  }

  void pause() override {
    if (!window_) {
      return;
    }
    const std::vector<Mark> marks = std::exchange(marks_, {});
    const std::unique_ptr<TensorNoteTaker> note_taker = std::move(note_taker_);
    const bool has_device = window_->has_device();
    const std::int64_t ranges = window_->ranges();
    const KinetoWindow::Closed closed = std::exchange(window_, nullptr)->close();
    if (!closed.result) {
      if (marks.empty()) {
        return;
      }
      throw std::runtime_error("other code stopped LibTorch's profiler while we were using it");
    }

    KinetoDevice device = owes_device_records_ ? read_device(*closed.result) : KinetoDevice();
    if (has_device) {
      learn_padding_from(device.records);
      size_.learn(warm_up_steps_ + std::ranges::count_if(marks, &Mark::closes_period),
                  ranges + std::ssize(device.records.calls) + std::ssize(device.records.work),
                  closed.has_overflowed);
    }
    if (marks.empty()) {
      return;
    }
    const bool needs_tree = wanted_.has_stacks || wanted_.has_memory;
    replay_.replay(closed.result->events(), needs_tree ? read_tree(*closed.result) : KinetoTree(),
                   note_taker ? note_taker->take(*closed.result) : TensorNotes(), marks);
    if (owes_device_records_) {
      hand_over(device, closed, has_device);
    }
  }

  void mark(Mark mark) override {
    if (replay_.finds_owners() && (mark.type == Mark::Type::open_step || !note_taker_)) {
      find_owners();  // A model may have moved, or been added by another thread.
    }
    KinetoWindow::show_marker(kMarkPrefix, marks_.size());
    marks_.push_back(std::move(mark));
  }

  [[nodiscard]] bool needs_break(bool cycle_ends, std::int64_t window_steps) const override {
    return cycle_ends || is_spent(warm_up_steps_ + window_steps);
  }

  void leave_device() override { device_.reset(); }
  [[nodiscard]] bool missed_device() const override { return missed_device_; }
  [[nodiscard]] bool has_overflowed() const override { return has_overflowed_; }

  void check_thread() const override {
    if (window_ && !window_->is_on_this_thread()) {
      throw std::logic_error(
          "stepscope: Engine::kineto must be stepped and stopped on the thread that started it; "
          "call from there, or use Engine::native");
    }
  }

 private:
  void open_window() {
    window_ = std::make_unique<KinetoWindow>(wanted_, device_, on_thread_exit_);
    warm_up_steps_ = 0;
  }

  [[nodiscard]] bool is_spent(std::int64_t steps) const {
    return window_->has_overflowed() || window_->has_device() != device_.has_value() ||
           size_.is_full(steps, window_->ranges(), window_->has_device());
  }

  /// Closes a window that has only warmed up, if it is no longer fit to record a step.
  void drop_spent_warm_up() {
    if (window_ && (is_spent(warm_up_steps_) || !libtorch_profiler_is_running())) {
      pause();
    }
  }

  void hand_over(KinetoDevice& device, const KinetoWindow::Closed& closed, bool has_device) {
    DeviceRecords& records = device.records;
    // Our own wait is a runtime call, so a working CUPTI always has one to report.
    missed_device_ =
        closed.has_waited && device_ == ProfilerActivity::cuda && records.calls.empty();
    has_overflowed_ = has_overflowed_ || closed.has_overflowed;
    records.dropped = closed.has_overflowed ? 1 : 0;  // Kineto does not say how many.
    if (!has_device) {
      // Kineto still lists launches, which would seem to have lost their work.
      records.calls.clear();
      records.work.clear();
    }
    device.remove_warm_up();
    recorder_->add(std::move(records));
    recorder_->waits_for_device();  // It accounts for the records while their names last.
  }

  Recorder* recorder_;
  RunInfo wanted_;
  std::shared_ptr<Watchlist> models_;
  std::optional<ProfilerActivity> device_;  ///< For the windows still to be opened.
  bool owes_device_records_;                ///< The recorder waits for them after every window.
  KinetoReplay replay_;
  WindowSize size_;
  void (*on_thread_exit_)();
  bool missed_device_ = false;
  bool has_overflowed_ = false;

  // Of the open window.
  std::unique_ptr<KinetoWindow> window_;
  std::unique_ptr<TensorNoteTaker> note_taker_;
  std::vector<Mark> marks_;
  std::int64_t warm_up_steps_ = 0;
};

}  // namespace

std::unique_ptr<OperatorSource> make_kineto_engine(Recorder& recorder, const RunInfo& wanted,
                                                   std::shared_ptr<Watchlist> models,
                                                   std::optional<ProfilerActivity> device,
                                                   void (*on_thread_exit)()) {
  return std::make_unique<KinetoEngine>(recorder, wanted, std::move(models), device,
                                        on_thread_exit);
}

}  // namespace stepscope::detail
