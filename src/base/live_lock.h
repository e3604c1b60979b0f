#pragma once

#include <stepscope/export.h>

#include <chrono>
#include <cstdint>
#include <filesystem>

namespace stepscope::detail {

/// Tells other processes that a file's writer is alive. The kernel lets go of the lock however the
/// writer dies, and unlike a process id it means the same in another container.
///
/// Some shared file systems have no locks. For those, the file also names its writer's process,
/// which a reader on the same machine can look up, and the writer keeps the file's time fresh for
/// readers on other machines.
class STEPSCOPE_API LiveLock {
 public:
  /// The bytes of the file that name its writer. Its other contents must leave them alone.
  static constexpr std::int64_t kWriterAt = 480;
  static constexpr std::int64_t kWriterEnd = 512;

  /// Takes over a descriptor that is open for writing. A forked child closes its copy.
  explicit LiveLock(int descriptor);
  LiveLock(const LiveLock&) = delete;
  LiveLock& operator=(const LiveLock&) = delete;
  ~LiveLock();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// False once the locked file has been deleted, moved or replaced.
  [[nodiscard]] bool is_at(const std::filesystem::path& path) const;
  /// Keeps the file's time fresh. Call it every few seconds, from one thread.
  void renew() const;

 private:
  int descriptor_;
  std::int64_t pid_;
  mutable std::chrono::steady_clock::time_point renewed_;
};

/// False for a missing file. Without locks, a writer that has died on another machine or in another
/// container counts as alive for a minute more.
STEPSCOPE_API bool is_live(const std::filesystem::path& path);

}  // namespace stepscope::detail
