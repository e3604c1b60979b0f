#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stepscope::detail {

inline void require_at_least(std::string_view what, std::int64_t value, std::int64_t least) {
  if (value < least) {
    throw std::invalid_argument("stepscope: " + std::string(what) + " is " + std::to_string(value) +
                                "; use " + std::to_string(least) + " or more");
  }
}

}  // namespace stepscope::detail
