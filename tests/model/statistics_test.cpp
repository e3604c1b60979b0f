#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "model/statistics.h"
#include "support/checks.h"

using stepscope::detail::Statistics;
using namespace test;

TEST_CASE("Percentiles are within 2%, also after merging") {
  const unsigned seed = GENERATE(1U, 2U, 3U, 4U, 5U, 6U);
  std::mt19937 random(seed);
  std::lognormal_distribution<double> durations(2.5 * seed, 0.5 * seed);
  Numbers values(5000);
  std::vector<Statistics> parts(3);
  for (std::int64_t& value : values) {
    value = std::llround(durations(random));
    parts[value > 1000 ? 2 : random() % 2].add(value, 0);
  }
  Statistics merged;
  for (const Statistics& part : parts) {
    merged.merge(part);
  }
  std::ranges::sort(values);
  CHECK(merged.count == 5000);
  CHECK(merged.min_ns == values.front());
  CHECK(merged.max_ns == values.back());
  for (int percent = 1; percent <= 100; ++percent) {
    const auto exact = static_cast<double>(values[(percent * 50) - 1]);
    CHECK(std::abs(merged.percentile_ns(percent) - exact) <= 0.02 * exact);
  }
}

TEST_CASE("Percentiles of equal or extreme values are exact") {
  const std::int64_t value = GENERATE(as<std::int64_t>{}, 0, 1'234'567, std::int64_t{1} << 60U);
  Statistics statistics;
  for (int call = 0; call < 5; ++call) {
    statistics.add(value, 0);
  }
  CHECK(statistics.percentile_ns(50) == static_cast<double>(value));
}
