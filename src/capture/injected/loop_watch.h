#pragma once

#include <stepscope/incident_rules.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "capture/flight/flight.h"
#include "capture/injected/memory_incidents.h"
#include "capture/injected/settings.h"
#include "capture/injected/sign.h"
#include "capture/session/session.h"

namespace stepscope::injected {

/// The flight recorder of a process under `stepscope run`. It does for a loop that is found what
/// `FlightRecorderHook` does for one that is marked.
class LoopWatch {
 public:
  /// If the program has a flight recorder of its own, this does nothing.
  LoopWatch(const Settings& settings, const detail::Session& session);

  /// The process has shown that it trains or serves, so from now on it is expected to get on.
  void expect_steps();
  /// For a process that has run operators, and may never show that.
  void note_operators();
  /// `address` may have no ranks yet, while the process waits for the others.
  void join_job(detail::JobAddress address);

  // For a loop. These calls must not overlap.
  void set_thread(std::int64_t thread, std::int64_t now_ns);
  void begin(Sign sign, std::int64_t now_ns);
  void end(Sign sign, std::int64_t now_ns);
  void set_validating(bool is_validating, std::int64_t time_ns);
  void set_aside(detail::Aside aside, std::int64_t now_ns) {
    if (aside != aside_) [[unlikely]] {
      change_aside(aside, now_ns);
    }
  }
  /// An update has ended, and the loop is now in that step.
  void pass_turn(std::int64_t step, std::int64_t now_ns);
  void add_step(const detail::FlightMarks::EndedStep& step);

  // For requests, from any thread. Calls of `end_request` must not overlap.
  void begin_request(std::int64_t number, std::int64_t start_ns);
  void end_request(std::int64_t number, detail::Interval time);

  /// The command has been told to end, so a stall that the process then ends was a hang.
  void note_ending() { is_told_to_end_ = true; }
  void note_failure(std::string error, std::vector<detail::Frame> frames);
  void finish() noexcept;
  /// Null if the program has a flight recorder of its own.
  MemoryIncidents* memory_incidents() { return memory_incidents_.get(); }

 private:
  struct OpenRequest {
    std::int64_t start_ns;
    std::int64_t thread;
  };

  void mark(const auto& action) {
    if (flight_) {
      flight_->mark(action);
    }
  }
  [[nodiscard]] bool can_stall() const;
  void change_aside(detail::Aside aside, std::int64_t now_ns);
  void watch_oldest_request(detail::FlightMarks& marks);
  void judge(const detail::FlightMarks::EndedStep& step);

  const detail::Session* session_;
  const bool has_marker_;
  std::atomic<bool> expects_steps_{false};
  std::atomic<bool> is_rank_{false};
  std::atomic<bool> has_steps_{false};
  std::atomic<bool> is_told_to_end_{false};
  detail::Aside aside_ = detail::Aside::between_steps;
  std::int64_t thread_ = 0;
  std::int64_t step_ = -1;
  std::map<std::int64_t, OpenRequest> requests_;  ///< By number, and under the marks' lock.
  const FlightRecorderOptions options_;
  StepNorm norm_{options_.slow_factor, options_.min_extra_time};
  IncidentLimit slow_steps_{options_.min_interval};
  std::shared_ptr<detail::Flight> flight_;
  std::unique_ptr<MemoryIncidents> memory_incidents_;
};

}  // namespace stepscope::injected
