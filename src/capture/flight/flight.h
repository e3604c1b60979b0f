#pragma once

#include <stepscope/flight_recorder_options.h>
#include <stepscope/incident.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "capture/flight/flight_device.h"
#include "capture/flight/ring_keeper.h"
#include "capture/flight/save_signal.h"
#include "capture/session/process.h"
#include "flight/flight_thread.h"
#include "flight/incident_saver.h"

namespace stepscope::detail {

/// One run of a `FlightRecorder`, whose header describes the calls. A forked child may only ask
/// `is_inherited`.
class Flight {
 public:
  explicit Flight(const FlightRecorderOptions& options);
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight() = default;

  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }
  void stop();

  void begin_step(std::int64_t step);
  Duration end_step();
  void cancel_step();
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind, std::string_view name);

  void report(IncidentKind kind, std::string cause);
  Incident save(IncidentKind kind, std::string cause);
  [[nodiscard]] std::vector<Incident> incidents();
  std::vector<Incident> take_new_incidents();

 private:
  struct OpenSpan {
    RangeKind kind;
    std::string name;
    FlightRange range;
  };

  /// Under `marks_mutex_`, between steps: starts to record into the keeper's newest ring.
  void use_new_ring();
  void open_device();
  [[nodiscard]] std::shared_ptr<FlightDevice> device();
  [[nodiscard]] IncidentRequest request_for(IncidentKind kind, std::string cause);
  /// Under `marks_mutex_`. Null unless recording.
  [[nodiscard]] FlightThread* thread() const;

  std::uint32_t generation_ = fork_generation();
  Clock clock_ = Clock::calibrated();
  FlightRecorderOptions options_;
  RingKeeper keeper_;

  std::mutex marks_mutex_;
  bool is_recording_ = false;
  bool wants_device_;
  std::shared_ptr<FlightRing> ring_;  ///< Null until one could be made.
  std::shared_ptr<FlightDevice> device_;
  std::optional<FlightRange> step_;
  std::vector<OpenSpan> spans_;
  std::int64_t validation_ns_ = 0;  ///< In the open step.

  std::shared_mutex stop_mutex_;  ///< Shared by whoever uses the saver.
  bool has_stopped_ = false;
  std::optional<SaveSignal> signal_;
  std::optional<IncidentSaver> saver_;
  std::vector<Incident> final_incidents_;
  std::vector<Incident> last_new_incidents_;
};

}  // namespace stepscope::detail
