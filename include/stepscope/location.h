#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace stepscope {

/// A place in a program's source.
struct Location {
  /// For native code without debug information, this is the program or library.
  std::string file{};
  std::int64_t line = 0;  ///< 0 if unknown.
  std::string function{};

  /// "file:line" or, if the line is unknown, the function.
  [[nodiscard]] std::string to_text() const {
    return line > 0 ? file + ':' + std::to_string(line) : function;
  }

  auto operator<=>(const Location&) const = default;
};

}  // namespace stepscope
