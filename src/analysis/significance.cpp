#include "analysis/significance.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace stepscope::detail {
namespace {

/// P(|T| < t), by the finite series for whole degrees of freedom. Rounding them down errs on the
/// side of calling a change noise.
double central_probability(double t, double degrees_of_freedom) {
  const int degrees = static_cast<int>(std::clamp(degrees_of_freedom, 1.0, 200.0));
  const double angle = std::atan(t / std::sqrt(degrees));
  const double cosine = std::cos(angle);
  const bool is_odd = degrees % 2 == 1;
  double sum = 0;
  double term = is_odd ? cosine : 1;
  for (int power = is_odd ? 1 : 0; power <= degrees - 2; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  sum *= std::sin(angle);
  return is_odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

}  // namespace

Sample sample_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / std::max(count, 1.0);
  double squares = 0;
  double products = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    squares += (values[index] - mean) * (values[index] - mean);
    products += index > 0 ? (values[index] - mean) * (values[index - 1] - mean) : 0;
  }
  Sample sample{.count = count,
                .mean = mean,
                .variance = squares / std::max(count - 1, 1.0),
                .effective_count = count};
  constexpr double kFewestForCorrelation = 8;
  if (count >= kFewestForCorrelation && squares > 0) {
    // A first-order autoregression, with the usual correction of its bias in short series.
    const double measured = products / squares;
    const double correlation = std::clamp(measured + ((1 + (3 * measured)) / count), 0.0, 0.95);
    sample.effective_count = std::max(count * (1 - correlation) / (1 + correlation), count / 8);
  }
  return sample;
}

Sample sample_of(double count, double sum, double sum_of_squares) {
  const double mean = sum / std::max(count, 1.0);
  return {.count = count,
          .mean = mean,
          .variance = std::max(sum_of_squares - (sum * mean), 0.0) / std::max(count - 1, 1.0),
          .effective_count = count};
}

double Estimate::p_value() const {
  if (standard_error == 0) {
    return value == 0 ? 1 : 0;
  }
  return 1 - central_probability(std::abs(value) / standard_error, degrees_of_freedom);
}

double Estimate::margin(double confidence) const {
  double low = 0;
  double high = 1024;
  for (int halving = 0; halving < 40; ++halving) {
    const double middle = (low + high) / 2;
    (central_probability(middle, degrees_of_freedom) < confidence ? low : high) = middle;
  }
  return high * standard_error;
}

Estimate mean_of(const Sample& sample) {
  return {.value = sample.mean,
          .standard_error = std::sqrt(sample.variance / sample.effective_count),
          .degrees_of_freedom = std::max(sample.effective_count, std::min(sample.count, 5.0)) - 1};
}

Estimate difference_of(const Sample& later, const Sample& earlier) {
  double variance = 0;
  double spread = 0;
  for (const Estimate& mean : {mean_of(later), mean_of(earlier)}) {
    variance += std::pow(mean.standard_error, 2);
    spread += std::pow(mean.standard_error, 4) / mean.degrees_of_freedom;
  }
  return {.value = later.mean - earlier.mean,
          .standard_error = std::sqrt(variance),
          .degrees_of_freedom = spread > 0 ? variance * variance / spread : 1};
}

double sign_test(std::int64_t heads, std::int64_t tosses) {
  // From all heads downwards, in logarithms, since 2^-tosses can underflow.
  double logarithm = -static_cast<double>(tosses) * std::numbers::ln2;
  double chance = 0;
  for (std::int64_t count = tosses; count >= heads; --count) {
    chance += std::exp(logarithm);
    logarithm += std::log(static_cast<double>(count) / static_cast<double>(tosses - count + 1));
  }
  return chance;
}

double median_of(std::span<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle
                                : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

}  // namespace stepscope::detail
