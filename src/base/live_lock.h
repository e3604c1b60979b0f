#pragma once

#include <stepscope/export.h>

#include <filesystem>

namespace stepscope::detail {

/// Tells other processes that a file's writer is alive. The kernel lets go of the lock however the
/// writer dies, and unlike a process id it means the same in another container.
class STEPSCOPE_API LiveLock {
 public:
  /// Takes over a descriptor that is open for writing. A forked child closes its copy.
  explicit LiveLock(int descriptor);
  LiveLock(const LiveLock&) = delete;
  LiveLock& operator=(const LiveLock&) = delete;
  ~LiveLock();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// False once the locked file has been deleted, moved or replaced.
  [[nodiscard]] bool is_at(const std::filesystem::path& path) const;

 private:
  int descriptor_;
};

/// False for a missing file. On a file system without locks, true for any other.
STEPSCOPE_API bool is_live(const std::filesystem::path& path);

}  // namespace stepscope::detail
