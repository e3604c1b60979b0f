#pragma once

#include <stepscope/export.h>

#include <span>

namespace stepscope::detail {

struct GuardedMapping;

/// Keeps a mapped file from ending the process.
///
/// Touching the mapping raises SIGBUS if the file was truncated, its disk failed, or a
/// copy-on-write disk is full. While a guard lives, a handler then puts blank memory in the
/// mapping's place, and the thread goes on. Every other SIGBUS goes to the handler that was there
/// before.
class STEPSCOPE_API FaultGuard {
 public:
  /// Throws `std::runtime_error` if the process has too many.
  FaultGuard(std::span<char> mapping, int descriptor);
  FaultGuard(const FaultGuard&) = delete;
  FaultGuard& operator=(const FaultGuard&) = delete;
  ~FaultGuard();

  /// Puts blank memory in the mapping's place now. Call it before closing the file.
  void detach() noexcept;
  [[nodiscard]] bool is_detached() const;

  /// Installs the handler again if the program has since reset SIGBUS.
  static void renew_handler();
  /// Call it on each thread that touches a mapping: a fault ends one that blocks the signal.
  static void admit_thread();

 private:
  GuardedMapping* mapping_ = nullptr;
};

}  // namespace stepscope::detail
