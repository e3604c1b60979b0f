#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/live_lock.h"
#include "flight/fault_guard.h"
#include "formats/flight/layout.h"
#include "model/profile_data.h"

namespace stepscope::detail {

struct FlightFileOptions {
  std::filesystem::path folder{};
  std::string worker{};
  std::size_t ring_bytes = 0;
  std::int64_t steps_before = 0;
  RunInfo run{};
  /// The traces and incidents under `worker` are this run's own, as when it replaces a ring.
  bool owns_name = false;
};

/// A new flight file, mapped for writing. A forked child has neither the mapping nor the lock.
class STEPSCOPE_API FlightFile {
 public:
  /// Takes a worker name that no earlier ring or incident has. Throws `std::system_error`.
  explicit FlightFile(const FlightFileOptions& options);
  FlightFile(const FlightFile&) = delete;
  FlightFile& operator=(const FlightFile&) = delete;
  ~FlightFile();

  /// Deletes the file. Threads that still write to the mapping then touch plain memory.
  void remove() noexcept;
  /// Leaves the file on disk from now on, whatever is called.
  void keep() { is_kept_ = true; }
  /// False once the file has been deleted, moved, truncated or written over.
  [[nodiscard]] bool is_intact() const;
  /// Frees its name for a replacement. What is left of it can still be read and written.
  void unlink() const noexcept;

  template <class Part>
  [[nodiscard]] Part* at(std::size_t offset) const {
    return reinterpret_cast<Part*>(bytes_ + offset);
  }
  [[nodiscard]] std::size_t chunk_count() const { return chunk_count_; }
  [[nodiscard]] const std::string& worker() const { return worker_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// For reading. -1 once removed.
  [[nodiscard]] int descriptor() const { return lock_ ? lock_->descriptor() : -1; }

 private:
  void touch_ring() const;
  bool create(const FlightFileOptions& options);
  void prepare(int descriptor, const FlightFileOptions& options);
  [[nodiscard]] std::size_t size() const {
    return chunk_at(chunk_count_, chunk_count_) + sizeof(FlightCollectives);
  }

  std::size_t chunk_count_;
  std::string worker_;
  std::filesystem::path path_;
  std::optional<LiveLock> lock_;
  bool is_kept_ = false;
  char* bytes_ = nullptr;
  std::optional<FaultGuard> guard_;
};

/// A key as a line of the file's names.
STEPSCOPE_API std::string flight_name_line(const Key& key);

}  // namespace stepscope::detail
