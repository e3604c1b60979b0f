#include "loop/counts.h"

#include <stepscope/text.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/names.h"

namespace stepscope::detail {

void add_count(std::vector<Count>& counts, std::string_view name, double amount) {
  if (name.empty() || name == kStepsName) {
    throw std::invalid_argument("stepscope: a count cannot be named \"" + std::string(name) +
                                R"("; steps are counted already, so use a name such as "tokens")");
  }
  constexpr double kLargest = 1e24;  // So that no run's sum overflows.
  if (const bool is_amount = amount >= 0 && amount <= kLargest; !is_amount) {
    throw std::invalid_argument("stepscope: the count \"" + printable(name) + "\" is " +
                                format_number(amount) + "; use a number from 0 to 1e24");
  }
  if (const auto known = std::ranges::find(counts, name, &Count::name); known != counts.end()) {
    known->amount += amount;
  } else {
    counts.push_back({.name = std::string(name), .amount = amount});
  }
}

}  // namespace stepscope::detail
