#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace stepscope::detail {

/// Running means by name. Each belongs to one period (a step or a pass), and starts afresh when a
/// later period logs it.
class Metrics {
 public:
  void log(std::string_view name, double value, std::int64_t period);
  /// Hides what was logged before `period`.
  void begin(std::int64_t period) { oldest_visible_ = period; }

  [[nodiscard]] std::optional<double> mean(std::string_view name) const;
  [[nodiscard]] std::map<std::string, double> means() const { return means_since(oldest_visible_); }
  [[nodiscard]] std::map<std::string, double> means_since(std::int64_t period) const;

 private:
  struct Sum {
    double total = 0;
    double count = 0;
    std::int64_t period = 0;
  };

  std::map<std::string, Sum, std::less<>> sums_;
  std::int64_t oldest_visible_ = 0;
};

}  // namespace stepscope::detail
