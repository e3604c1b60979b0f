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

  /// Ends early.
  void end() noexcept;

 private:
  std::unique_ptr<at::RecordFunction> range_;
};

}  // namespace stepscope
