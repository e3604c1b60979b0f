#pragma once

#include <stepscope/export.h>

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace stepscope::detail {

/// Whether a writer that runs beside training is paused by a failure. The writer keeps what it
/// could not write, and tries again. One thread writes, and any thread may ask.
class STEPSCOPE_API WritePause {
 public:
  /// Runs `write`. If that throws, the writer is paused, and standard error says why.
  bool attempt(const std::function<void()>& write) noexcept;
  /// Call it when nothing is left unwritten.
  void resume() noexcept;

  [[nodiscard]] bool is_paused() const { return is_paused_; }
  /// What began the pause. Null unless paused.
  [[nodiscard]] std::exception_ptr failure() const;
  [[nodiscard]] std::optional<std::string> cause() const;

 private:
  /// A disk that hovers at its limit must not flood the terminal.
  static constexpr int kMostAnnounced = 3;

  mutable std::mutex mutex_;
  std::atomic<bool> is_paused_{false};
  std::exception_ptr failure_;
  std::string cause_;
  int pauses_ = 0;
};

}  // namespace stepscope::detail
