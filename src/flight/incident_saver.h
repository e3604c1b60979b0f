#pragma once

#include <stepscope/export.h>
#include <stepscope/incident.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "base/background_thread.h"
#include "base/write_pause.h"
#include "flight/incident_file.h"

namespace stepscope::detail {

struct IncidentRequest {
  IncidentKind kind = IncidentKind::requested;
  std::string cause{};
  std::int64_t time_ns = 0;
  ReadAt read_ring{};  ///< Empty if there is no ring.
  IncidentPlace place{};
};

/// Turns a live flight file into incidents. One thread copies from the ring and another writes, so
/// that a slow disk does not let the ring overtake a copy. A copy that cannot be written waits, and
/// is tried again.
class STEPSCOPE_API IncidentSaver {
 public:
  /// `heartbeat` is called five times a second, and `catch_up` before the ring is copied up to a
  /// time.
  IncidentSaver(std::int64_t max_incidents, std::function<void()> heartbeat,
                std::function<void(std::int64_t)> catch_up);

  void report(IncidentRequest request);
  /// Waits, and throws on failure.
  Incident save(const IncidentRequest& request);
  void wait();

  [[nodiscard]] std::vector<Incident> incidents() const;
  std::vector<Incident> take_new();
  /// Tries once more, and says how many were not saved. Returns the failure if one still waits.
  std::exception_ptr close();

 private:
  struct Copy {
    IncidentRequest request;
    FlightSnapshot snapshot;
  };

  [[nodiscard]] FlightSnapshot snapshot_for(const IncidentRequest& request) const;
  Incident write(const IncidentRequest& request, const FlightSnapshot& snapshot);
  void keep(const Incident& incident);
  void write_copies() noexcept;
  void give_up_on(const IncidentRequest& request, const std::string& why);

  std::size_t max_incidents_;
  std::function<void(std::int64_t)> catch_up_;
  std::atomic<int> waiting_{0};
  std::atomic<std::int64_t> lost_{0};
  std::atomic<bool> has_new_{false};
  WritePause pause_;
  std::deque<Copy> unwritten_;  ///< Used by `writer_` alone.

  mutable std::mutex mutex_;
  std::deque<Incident> kept_;
  std::size_t new_count_ = 0;

  BackgroundThread writer_;
  BackgroundThread copier_;
};

}  // namespace stepscope::detail
