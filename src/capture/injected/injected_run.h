#pragma once

#include <stepscope/profiler.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "capture/injected/loop_watch.h"
#include "capture/injected/request_finder.h"
#include "capture/injected/settings.h"
#include "capture/injected/step_finder.h"

namespace stepscope::injected {

/// Profiles one process that knows nothing of us. Any thread may call it.
class InjectedRun {
 public:
  explicit InjectedRun(Settings settings);

  /// Does nothing the second time.
  void start();
  /// The same. Until a step has ended, it also gives a running profiler that rank.
  void start_as_rank(detail::JobAddress address, const std::string& distributed_info);
  /// For a process that is about to wait for the other ranks. -1 if its rank is not known yet.
  void await_ranks(int rank, int world_size);

  /// Calls `action` with the loop's finder, unless steps are requests or the profiler has stopped.
  void with_steps(const auto& action) {
    if (requests() != nullptr) {
      return;  // Serving threads must not wait for one another here.
    }
    const std::scoped_lock lock(mutex_);
    if (is_running() && steps_) {
      action(*steps_);
    }
  }
  /// Null unless steps are requests. It lasts as long as the process.
  [[nodiscard]] RequestFinder* requests() const { return requests_; }

  /// Whether operators are being recorded. It takes no lock.
  [[nodiscard]] bool is_recording() const {
    return has_started_ && session_ && session_->is_recording();
  }
  [[nodiscard]] bool follows_memory() const {
    return has_started_ && session_ && session_->follows_memory();
  }
  /// Null unless the profiler is running, with our flight recorder. It takes no lock.
  [[nodiscard]] MemoryIncidents* memory_incidents() const {
    return has_started_ && watch_ && session_->is_running() ? watch_->memory_incidents() : nullptr;
  }
  [[nodiscard]] bool has_steps() const { return has_steps_; }
  /// For an operator that finds a device in use. It never waits, since its thread may have the
  /// lock.
  void note_device();
  /// As `RunCommand::on_tick`.
  void tick(bool is_ending);
  /// For just before the profiler stops; no step ends after it. If no process of the command has
  /// ended one, it keeps what this one ran.
  void settle();
  /// Does nothing if the profiler has stopped, and prevents a later start.
  void stop();
  /// `traceback` has a frame a line, the outermost first.
  void report_exception(std::string error, std::string_view traceback);
  void log_loss(double loss);
  /// Does nothing unless the profiler is running.
  void with_profiler(const std::function<void(Profiler&)>& action);

 private:
  void start_profiler();
  [[nodiscard]] bool is_running();
  bool find_has_steps();
  void tend_device();

  Settings settings_;
  std::atomic<bool> has_started_{false};
  std::atomic<bool> has_steps_{false};
  std::atomic<RequestFinder*> requests_{nullptr};

  std::mutex mutex_;
  bool has_stopped_ = false;
  std::optional<Profiler> profiler_;
  std::shared_ptr<detail::Session> session_;
  std::unique_ptr<LoopWatch> watch_;
  std::optional<StepFinder> steps_;
  std::optional<RequestFinder> request_finder_;
};

}  // namespace stepscope::injected
