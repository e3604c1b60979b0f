#include "loop/metrics.h"

namespace stepscope::detail {

void Metrics::log(std::string_view name, double value, std::int64_t period) {
  auto found = sums_.find(name);
  if (found == sums_.end()) {
    // Names that keep changing must not pile up.
    std::erase_if(sums_,
                  [this](const auto& sum) { return sum.second.period + 1 < oldest_visible_; });
    found = sums_.emplace(name, Sum{}).first;
  }
  Sum& sum = found->second;
  if (sum.period != period) {
    sum = Sum{.period = period};
  }
  sum.total += value;
  sum.count += 1;
}

std::optional<double> Metrics::mean(std::string_view name) const {
  const auto found = sums_.find(name);
  if (found == sums_.end() || found->second.period < oldest_visible_) {
    return std::nullopt;
  }
  return found->second.total / found->second.count;
}

std::map<std::string, double> Metrics::means_since(std::int64_t period) const {
  std::map<std::string, double> means;
  for (const auto& [name, sum] : sums_) {
    if (sum.period >= period) {
      means.emplace(name, sum.total / sum.count);
    }
  }
  return means;
}

}  // namespace stepscope::detail
