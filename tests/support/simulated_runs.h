#pragma once

#include <stepscope/diff.h>

#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>

#include "support/made_up_trace.h"

namespace test {

/// How step times vary round 10 ms, as shares of that.
struct Noise {
  const char* name;
  double deviation;
  double correlation = 0;   ///< With the step before.
  double spike_chance = 0;  ///< Of a step that takes 30% longer.
};

inline constexpr auto kNoises = std::to_array<Noise>({
    {.name = "independent, 2%", .deviation = 0.02},
    {.name = "independent, 5%", .deviation = 0.05},
    {.name = "2%, and 1 step in 20 takes 30% longer", .deviation = 0.02, .spike_chance = 0.05},
    {.name = "3%, drifting (correlation 0.6)", .deviation = 0.03, .correlation = 0.6},
});

/// Makes runs whose first two steps are slow, and puts pairs of them through `diff`.
class GateSimulation {
 public:
  GateSimulation(Noise noise, int steps) : noise_(noise), steps_(steps) {}

  /// Shares of the pairs.
  struct Rates {
    double tripped = 0;
    double unjudged = 0;
  };

  /// The second run of each pair is slower by `slowdown`.
  Rates rates(double slowdown, double gate, int pairs) {
    int tripped = 0;
    int unjudged = 0;
    for (int pair = 0; pair < pairs; ++pair) {
      const stepscope::Profile base = run(1);
      const stepscope::Diff result = diff(base, {run(1 + slowdown)});
      try {
        tripped += result.slower_by_more_than(gate) ? 1 : 0;
      } catch (const std::invalid_argument&) {
        ++unjudged;
      }
    }
    return {.tripped = 1.0 * tripped / pairs, .unjudged = 1.0 * unjudged / pairs};
  }

 private:
  // By hand, because the standard's distributions differ between libraries.
  double uniform() { return (static_cast<double>(engine_()) + 0.5) / 4294967296.0; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  stepscope::Profile run(double scale) {
    MadeUpTrace trace;
    std::int64_t now = 0;
    double level = normal();
    for (int step = 0; step < steps_; ++step) {
      level = (noise_.correlation * level) +
              (std::sqrt(1 - std::pow(noise_.correlation, 2)) * normal());
      const double spike = uniform() < noise_.spike_chance ? 0.3 : 0;
      const double warmup = step < 2 ? 8.0 / (1 + (7 * step)) : 0;
      const std::int64_t end =
          now + std::llround(10'000 * scale * (1 + (noise_.deviation * level) + spike + warmup));
      trace.step(step, {std::exchange(now, end), end});
    }
    return trace.profile();
  }

  Noise noise_;
  int steps_;
  std::mt19937 engine_{1};  // NOLINT(bugprone-random-generator-seed): results must repeat.
};

}  // namespace test
