#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <mutex>
#include <utility>

#include "base/write_pause.h"
#include "flight/flight_ring.h"

namespace stepscope::detail {

/// Sees to it that a flight recorder has a ring on disk. It makes a new one when the file has been
/// deleted or damaged, and goes on trying while that fails.
class RingKeeper {
 public:
  explicit RingKeeper(FlightFileOptions options) : options_(std::move(options)) {}

  /// Call it several times a second, from one thread at a time. It may wait for the disk.
  void tend(std::int64_t now_ns) noexcept;
  /// Removes the file, or marks it as finished and leaves it. Call it after the last `tend`.
  void close(bool keeps_file);
  /// Not during a `tend`.
  void set_rank(std::int64_t rank, std::int64_t world_size);
  /// Likewise.
  [[nodiscard]] bool has_tried() const { return next_try_ns_ != 0; }

  /// A ring that nobody has taken yet, or null. It is quick enough for every step.
  std::shared_ptr<FlightRing> take_new();
  /// Why no ring can be made, or null.
  [[nodiscard]] std::exception_ptr failure() const { return pause_.failure(); }
  [[nodiscard]] const std::filesystem::path& folder() const { return options_.folder; }

 private:
  void make_ring(std::int64_t now_ns);

  FlightFileOptions options_;
  WritePause pause_;
  std::int64_t next_try_ns_ = 0;
  std::mutex mutex_;  ///< For changing `ring_`, and for `take_new`.
  std::shared_ptr<FlightRing> ring_;
  std::atomic<bool> is_new_{false};
};

}  // namespace stepscope::detail
