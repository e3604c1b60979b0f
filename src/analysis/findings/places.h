#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/findings/evidence.h"

// Finds the user's line for a finding.

namespace stepscope::detail {

using SampleFilter = std::function<bool(const SampleView&)>;

/// Some of a run's samples.
struct SampleShare {
  SampledTime time{};
  std::vector<LineRow> lines{};  ///< The largest time first.
  bool is_exact = false;

  SampleShare(const Evidence& run, const SampleFilter& includes);

  /// Whether these, which are among `whole`, are over `share` of it by more than chance explains.
  [[nodiscard]] bool is_surely_over(double share, const SampleShare& whole) const;
  /// The line with the most time, unless that is a small part or rests on a few samples.
  [[nodiscard]] const LineRow* main_line() const;
  [[nodiscard]] std::optional<Location> location() const;
  /// ", by 120 samples". Empty for times that were measured.
  [[nodiscard]] std::string basis() const;
};

/// Where the operators with such names take the most time: by their call sites, or else by samples.
std::optional<Location> line_of_operators(const Evidence& run,
                                          const std::function<bool(std::string_view)>& is_wanted);
std::optional<Location> line_of_operator(const Evidence& run, std::string_view name);
/// Where an operator waits for the device. Its other calls may be many, and may take more time.
std::optional<Location> line_of_wait(const Evidence& run, std::string_view name);

}  // namespace stepscope::detail
