#include "cli/option_values.h"

#include <stepscope/load.h>

#include <charconv>
#include <cmath>
#include <stdexcept>
#include <string>

namespace stepscope::cli {

std::optional<double> parse_fraction(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const std::string_view unit(rest, text.end());
  if (error != std::errc() || !std::isfinite(number) || number < 0) {
    return std::nullopt;
  }
  if (unit == "%") {
    return number / 100;
  }
  return unit.empty() && number < 1 ? std::optional(number) : std::nullopt;
}

std::int64_t parse_run(std::string_view text) {
  if (text == "all") {
    return kAllRuns;
  }
  std::int64_t number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end() || number < 1) {
    throw std::invalid_argument("--run is \"" + std::string(text) +
                                "\"; give a run's number, counted from 1, or all");
  }
  return number;
}

const char* usual_sort_key(const KeyAverages& rows) {
  return rows.self_device_time_total() > 0 ? "self_device_time_total" : "self_cpu_time_total";
}

TableOptions for_text(TableOptions options) {
  options.row_limit = options.row_limit.value_or(30);
  if (options.max_width) {  // The width decides what is cut.
    options.max_name_column_width = options.max_shapes_column_width = -1;
  }
  return options;
}

}  // namespace stepscope::cli
