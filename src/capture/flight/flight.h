#pragma once

#include <stepscope/flight_recorder_options.h>
#include <stepscope/incident.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "capture/flight/flight_device.h"
#include "capture/flight/flight_marks.h"
#include "capture/flight/memory_failure.h"
#include "capture/flight/ring_keeper.h"
#include "capture/flight/save_signal.h"
#include "capture/flight/watchdog.h"
#include "capture/session/process.h"
#include "flight/incident_saver.h"

namespace stepscope::detail {

/// For the flight recorder of `stepscope run`. Many processes under a command never train, so it
/// has no ring until `need_ring`. It leaves its ring for the process's parent to delete.
struct InjectedFlight {
  std::string command_id{};
  std::function<bool()> can_stall{};
  std::function<void(const std::filesystem::path&)> on_ring{};
};

struct StepEnd {
  std::int64_t step = 0;
  std::int64_t time_ns = 0;
};

/// One run of a `FlightRecorder`, whose header describes the calls. A forked child may only ask
/// `is_inherited`.
class Flight final : Watchdog::Watched {
 public:
  explicit Flight(const FlightRecorderOptions& options,
                  std::optional<InjectedFlight> injected = {});
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight() = default;

  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }
  void stop(bool keeps_ring = false);

  /// Calls `action` with the marks, unless it has stopped.
  void mark(const auto& action) {
    const std::scoped_lock lock(marks_mutex_);
    if (is_recording_) {
      action(marks_);
    }
  }
  void begin_step(std::int64_t step);
  Duration end_step();
  /// After each step's end. A stall that has ended is a slow step, whatever the limits on those.
  void note_step(const FlightMarks::EndedStep& step);
  void need_ring() override;
  /// Between steps, it starts to record into the keeper's newest ring.
  void use_new_ring();
  void join_job(JobAddress address);

  void note_failure(std::string error, std::vector<Frame> frames);
  void forget_failure();
  [[nodiscard]] bool is_stalled() { return watchdog_ && watchdog_->is_stalled(); }
  /// Of the open or latest step, unless `step` is given with its end.
  void report(IncidentKind kind, std::string cause, std::optional<StepEnd> step = {});
  enum class Wait : bool { no, yes };
  /// Of the step that was open at that time. Wait for the file if the process may be about to die.
  void report_out_of_memory(IncidentCause cause, std::int64_t time_ns, Wait wait);
  [[nodiscard]] FlightPosition position() const { return marks_.loop().position(); }
  Incident save(IncidentKind kind, std::string cause);
  [[nodiscard]] std::vector<Incident> incidents();
  std::vector<Incident> take_new_incidents();

 private:
  WorkerStatus status() override;
  JobAddress job_address() override;
  bool can_stall() override { return !injected_ || injected_->can_stall(); }
  bool has_ring() override { return has_ring_; }
  void save_hang(std::string cause, std::vector<ThreadStack> threads) override;
  void withdraw_hang() override;

  void beat();
  void open_device();
  [[nodiscard]] std::shared_ptr<FlightDevice> device();
  [[nodiscard]] IncidentRequest request_for(IncidentKind kind, std::string cause);

  std::uint32_t generation_ = fork_generation();
  Clock clock_ = Clock::calibrated();

  std::mutex marks_mutex_;
  bool is_recording_ = false;
  FlightMarks marks_;
  std::shared_ptr<FlightRing> ring_;  ///< Null until one could be made.
  std::shared_ptr<FlightDevice> device_;
  bool wants_device_;
  JobAddress address_;

  const FlightRecorderOptions options_;
  const std::optional<InjectedFlight> injected_;
  const FlightFileOptions first_file_;
  std::atomic<bool> has_ring_{false};
  std::atomic<std::int64_t> last_slow_step_{-1};
  std::mutex keeper_mutex_;  ///< For tending it.
  RingKeeper keeper_;
  FlightStacks stacks_;

  std::mutex stopping_mutex_;      ///< Taken before the others.
  std::shared_mutex saver_mutex_;  ///< Shared by whoever uses the saver.
  bool has_stopped_ = false;
  std::optional<SaveSignal> signal_;
  std::optional<IncidentSaver> saver_;
  std::vector<Incident> final_incidents_;
  std::vector<Incident> last_new_incidents_;
  std::optional<Watchdog> watchdog_;  // Last, so that it ends first.
};

/// It gives way to any flight recorder that the program starts itself.
std::shared_ptr<Flight> start_injected_flight(const FlightRecorderOptions& options,
                                              InjectedFlight injected);
void stop_injected_flight() noexcept;

/// The processor time of that flight recorder's threads, which the command's budget pays for.
std::int64_t injected_flight_ns();

}  // namespace stepscope::detail
