#pragma once

#include <cstdint>
#include <span>

namespace stepscope::detail {

/// Fewer samples say too little of their own noise.
inline constexpr std::int64_t kFewestSamples = 3;

struct Sample {
  double count = 0;
  double mean = 0;
  double variance = 0;
  /// What the count is worth: less, if each value resembles the one before.
  double effective_count = 0;
};

/// Of values in the order in which they occurred.
Sample sample_of(std::span<const double> values);
/// Of values taken to be independent, from their sum and the sum of their squares.
Sample sample_of(double count, double sum, double sum_of_squares);

/// An estimate whose error follows Student's t distribution.
struct Estimate {
  double value = 0;
  double standard_error = 0;
  double degrees_of_freedom = 1;

  /// The chance of a value this far from zero, on either side, if the truth were zero.
  [[nodiscard]] double p_value() const;
  /// Half the width of the interval with this confidence.
  [[nodiscard]] double margin(double confidence) const;
};

Estimate mean_of(const Sample& sample);
/// By Welch's method.
Estimate difference_of(const Sample& later, const Sample& earlier);

/// The chance of `heads` or more in `tosses` of a fair coin.
double sign_test(std::int64_t heads, std::int64_t tosses);

/// Needs one value or more, and reorders them.
double median_of(std::span<double> values);

}  // namespace stepscope::detail
