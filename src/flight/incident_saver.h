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
  std::optional<std::int64_t> step{};  ///< Unset: the latest that had begun by `time_ns`.
  std::vector<ThreadStack> stacks{};
  std::optional<Location> location{};  ///< If it is known already.
};

/// Turns a live flight file into incidents. One thread copies from the ring and another writes, so
/// that a slow disk does not let the ring overtake a copy. A copy that cannot be written waits, and
/// is tried again.
class STEPSCOPE_API IncidentSaver {
 public:
  struct Client {
    std::function<void()> heartbeat;             ///< Five times a second.
    std::function<void(std::int64_t)> catch_up;  ///< Before the ring is copied up to that time.
    /// Naming a sample can take a second, and the copy of the ring must not wait for that.
    std::function<std::vector<FlightSample>()> recent_samples;
  };

  IncidentSaver(std::int64_t max_incidents, Client client);

  void report(IncidentRequest request);
  /// Waits, and throws on failure.
  Incident save(const IncidentRequest& request);
  void wait();
  /// Deletes the incident of a stall that has ended, and so was no hang.
  void withdraw_hang();
  /// The processor time of its threads.
  [[nodiscard]] std::int64_t cost_ns() const { return copier_ns_ + writer_ns_; }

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
  Client client_;
  std::atomic<std::int64_t> copier_ns_{0};
  std::atomic<std::int64_t> writer_ns_{0};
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
