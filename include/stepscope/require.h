#pragma once

#include <stepscope/text.h>

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stepscope {

/// Throws `std::invalid_argument` for an option that is too small, or not finite.
template <class Number>
void require_at_least(std::string_view what, Number value, std::int64_t least) {
  const auto number = static_cast<double>(value);
  if (!std::isfinite(number) || number < static_cast<double>(least)) {
    throw std::invalid_argument("stepscope: " + std::string(what) + " is " +
                                format_number(number, 15) + "; use " + std::to_string(least) +
                                " or more");
  }
}

}  // namespace stepscope
