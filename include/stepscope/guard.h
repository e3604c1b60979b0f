#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <memory>

namespace stepscope {

namespace detail {
class Run;
}

/// Keeps a step, phase or validation pass open for as long as it lives.
class [[nodiscard]] STEPSCOPE_API Guard {
 public:
  Guard() = default;
  Guard(Guard&& other) noexcept = default;
  /// Ends what this guard held.
  Guard& operator=(Guard&& other) noexcept;
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { end(); }

  /// Ends early. A hook's exception is kept for the next `Loop` call.
  void end() noexcept;

 private:
  friend class detail::Run;
  friend class LoopDriver;
  Guard(std::shared_ptr<detail::Run> run, std::uint64_t frame);

  [[nodiscard]] bool is_open() const { return run_ != nullptr; }

  std::shared_ptr<detail::Run> run_;
  std::uint64_t frame_ = 0;
  int exceptions_at_begin_ = 0;
};

}  // namespace stepscope
