#pragma once

#include <stepscope/export.h>

#include <memory>
#include <string_view>

namespace at {
struct RecordFunction;
}

namespace stepscope {

/// A named range, for as long as it lives: a row in tables and a slice in traces. It may move to
/// another thread and end there. LibTorch's own profiler sees it too.
class [[nodiscard]] STEPSCOPE_API Scope {
 public:
  [[nodiscard]] explicit Scope(std::string_view name);
  Scope(Scope&& other) noexcept;
  Scope& operator=(Scope&& other) noexcept;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// For the time that `torch.compile` spends compiling. While a profiler runs, that time is shown
  /// apart from the rows, and the thread's operators in it are not recorded.
  static Scope compilation();

  /// Ends early.
  void end() noexcept;

 private:
  Scope();

  std::unique_ptr<at::RecordFunction> range_;
};

}  // namespace stepscope
