#pragma once

#include <cstdint>
#include <string>

#include "capture/stacks/native_names.h"

namespace stepscope::detail {

/// Our copy of what names a Python code object's frames. The object itself may be freed at any
/// time.
struct PythonCode {
  std::string name{};
  std::string file{};
  std::int64_t first_line = 0;
  std::string line_table{};
  bool has_old_table = false;  ///< As in 3.10.

  /// `offset` is in bytes of bytecode.
  [[nodiscard]] std::int64_t line_at(std::int64_t offset) const;
  [[nodiscard]] FrameNames names_at(std::int64_t offset) const;
};

}  // namespace stepscope::detail
