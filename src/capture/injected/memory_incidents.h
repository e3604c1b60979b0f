#pragma once

#include <stepscope/incident.h>
#include <stepscope/incident_rules.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "capture/flight/flight.h"
#include "capture/flight/memory_failure.h"

namespace stepscope::injected {

/// Makes incidents of a process's failed allocations under `stepscope run`. Any thread may call it.
///
/// The host allocator's failure is seen as it happens, even if the program catches the error.
/// Python's tensors cannot be looked at from there, so in Python the incident waits to see whether
/// the error ends the program, when they can.
class MemoryIncidents {
 public:
  MemoryIncidents(std::shared_ptr<detail::Flight> flight, Duration min_interval)
      : flight_(std::move(flight)), limit_(min_interval) {}

  void note_refusal(std::size_t bytes);
  void report_uncaught(const MemoryFailure& failure);
  /// For when the program has gone on, or is ending with no error.
  void report_waiting() {
    if (is_waiting_.load(std::memory_order_relaxed)) [[unlikely]] {
      report_caught();
    }
  }

 private:
  struct Waiting {
    detail::IncidentCause cause;
    std::int64_t time_ns;
  };

  void report_caught();
  [[nodiscard]] detail::IncidentCause explain(const MemoryFailure& failure) const;

  std::shared_ptr<detail::Flight> flight_;
  std::atomic<bool> is_waiting_{false};
  std::mutex mutex_;
  IncidentLimit limit_;
  std::optional<Waiting> waiting_;
  bool has_saved_refusal_ = false;  ///< The latest one.
};

}  // namespace stepscope::injected
