#pragma once

#include <stepscope/profiler.h>
#include <stepscope/profiler_driver.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "capture/injected/settings.h"

namespace stepscope::injected {

/// Profiles one process of which only the ends of steps are seen. Each step is on trial until it
/// ends, so what follows the last is dropped. Any thread may call it.
class InjectedRun {
 public:
  explicit InjectedRun(Settings settings);

  /// Does nothing the second time.
  void start();
  /// Starts again if it had another rank and no step has ended.
  void start_as_rank(int rank, const std::string& distributed_info);

  void begin_update();
  void end_update(const void* optimizer);
  void end_step();

  [[nodiscard]] bool has_steps() const { return has_steps_; }
  /// For just before the profiler stops; no step ends after it. If no process of the command has
  /// ended one, it keeps what this one ran. It warns if the first optimizer was left behind.
  void settle();
  /// Does nothing if the profiler has stopped, and prevents a later start.
  void stop();
  void report_exception();

 private:
  void start_profiler();
  void stop_profiler();
  void end_open_step();
  [[nodiscard]] bool is_running();

  Settings settings_;
  std::atomic<bool> has_steps_{false};

  std::mutex mutex_;
  bool has_started_ = false;
  bool has_stopped_ = false;
  std::optional<Profiler> profiler_;
  std::optional<ProfilerDriver> driver_;
  std::int64_t step_ = 0;

  const void* first_optimizer_ = nullptr;
  std::int64_t other_updates_ = 0;  ///< In the open step.
  std::int64_t most_other_updates_ = 0;
};

}  // namespace stepscope::injected
