// What a 1% budget adds. Its cost lies in a few steps, so only a mean can show it, and a mean needs
// thousands of short, interleaved blocks before the machine's noise is small beside 1%.

#include <stepscope/stepscope.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "bench.h"

namespace bench {
namespace {

constexpr double kBudget = 0.01;

enum Arm : std::uint8_t { plain, control, profiled };

double other_threads_seconds() {
  return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

double wall_seconds_of(const auto& work) {
  const double start = seconds_on(CLOCK_MONOTONIC);
  work();
  return seconds_on(CLOCK_MONOTONIC) - start;
}

struct Share {
  double mean = 0;
  double margin = 0;  ///< Of the 95% interval.
};

/// Of `base`'s total, what `other` adds. The two are paired by round.
Share added_share(const std::vector<double>& other, const std::vector<double>& base) {
  const auto rounds = static_cast<double>(base.size());
  const double total = std::reduce(base.begin(), base.end());
  const double added = std::reduce(other.begin(), other.end()) - total;
  double squares = 0;
  for (std::size_t round = 0; round < base.size(); ++round) {
    squares += std::pow(other[round] - base[round] - (added / rounds), 2);
  }
  return {.mean = added / total, .margin = 1.96 * std::sqrt(squares) / total};
}

}  // namespace

void report_budget(const Workload& workload, int seconds) {
  const int block_steps = std::max(workload.steps_per_round / 5, 1);
  for (int step = 0; step < workload.steps_per_round; ++step) {
    workload.step();
  }
  const Scratch scratch;
  stepscope::Loop loop;
  // With a trigger, the hook never stays on between two steps, where the other arms run.
  const auto hook = std::make_shared<stepscope::ProfilingHook>(
      stepscope::ProfilingOptions{.output_dir = scratch.path(), .overhead_budget = kBudget});
  loop.add(hook, {.trigger = stepscope::every(1)});
  loop.add(std::make_shared<stepscope::FlightRecorderHook>(
      stepscope::FlightRecorderOptions{.output_dir = scratch.path()}));
  for (int step = 0; step < 200; ++step) {  // The flight recorder has the first steps' operators.
    const auto guard = loop.step();
    workload.step();
  }
  const double background_before = other_threads_seconds();

  std::mt19937 random(static_cast<unsigned>(seconds));
  std::array arms{plain, control, profiled};
  std::array<std::vector<double>, arms.size()> times;
  const double end = seconds_on(CLOCK_MONOTONIC) + seconds;
  while (seconds_on(CLOCK_MONOTONIC) < end) {
    std::ranges::shuffle(arms, random);
    for (const Arm arm : arms) {
      times.at(arm).push_back(wall_seconds_of([&] {
        for (int step = 0; step < block_steps; ++step) {
          const auto guard = arm == profiled ? std::optional(loop.step()) : std::nullopt;
          workload.step();
        }
      }));
    }
  }
  const double background_seconds = other_threads_seconds() - background_before;
  loop.finish();

  std::vector<double> unprofiled(times[plain].size());
  std::ranges::transform(times[plain], times[control], unprofiled.begin(),
                         [](double first, double second) { return (first + second) / 2; });
  const Share noise = added_share(times[control], times[plain]);
  const Share on_loop = added_share(times[profiled], unprofiled);
  // Samples, summaries and the watchdog go by the clock, so they serve all three arms' time.
  const double beside = background_seconds / seconds;
  // Few blocks have a recorded step, so the median is of those that have none.
  std::vector<double> extras(unprofiled.size());
  std::ranges::transform(times[profiled], unprofiled, extras.begin(), std::minus{});
  std::ranges::sort(extras);
  const double unrecorded_us = 1e6 * extras[extras.size() / 2] / block_steps;

  std::printf("\nA 1%% budget with traces, and a flight recorder. %s\n", workload.title.c_str());
  std::printf("%zu rounds of %d steps of %.0f us; %lld steps recorded\n", unprofiled.size(),
              block_steps,
              1e6 * std::reduce(unprofiled.begin(), unprofiled.end()) /
                  static_cast<double>(unprofiled.size()) / block_steps,
              static_cast<long long>(hook->profile().recorded_steps()));
  std::printf("  unprofiled again (the noise)  %5.2f%% +- %.2f\n", 100 * noise.mean,
              100 * noise.margin);
  std::printf("  added to the loop's thread    %5.2f%% +- %.2f\n", 100 * on_loop.mean,
              100 * on_loop.margin);
  std::printf("  our own threads               %5.2f%%\n", 100 * beside);
  std::printf("  a step that is not recorded   %5.2f us (target: at most 3): %s\n", unrecorded_us,
              verdict(unrecorded_us <= 3));
  const double all = on_loop.mean + beside;
  std::printf("  in all: %.2f%%, at most %.2f%% (target: at most 1%%): %s\n", 100 * all,
              100 * (all + on_loop.margin),
              all > kBudget || all + on_loop.margin <= kBudget ? verdict(all <= kBudget)
                                                               : "within the noise; run longer");
  std::fflush(stdout);
}

}  // namespace bench
