#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <vector>

#include "bench.h"

namespace bench {
namespace {

namespace fs = std::filesystem;

struct NamedVariant {
  Variant variant;
  const char* name;
};

constexpr auto kVariants = std::to_array<NamedVariant>({
    {Variant::unprofiled, "unprofiled"},
    {Variant::idle_hook, "hook attached, not recording"},
    {Variant::floor, "empty observer (the floor)"},
    {Variant::statistics, "statistics with shapes"},
    {Variant::events, "the same, keeping events"},
    {Variant::traces, "table and per-step traces"},
    {Variant::gzip_traces, "the same, gzipped"},
    {Variant::kineto_traces, "the same, plain, kineto engine"},
    {Variant::stock, "stock profiler through save()"},
});

/// A median with its distribution-free 95% confidence interval.
struct Median {
  double value = 0;
  double low = 0;
  double high = 0;
};

Median median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto count = static_cast<double>(samples.size());
  const auto margin =
      static_cast<std::size_t>(std::max(0.0, (count / 2) - (0.98 * std::sqrt(count))));
  return {.value = samples[samples.size() / 2],
          .low = samples[margin],
          .high = samples[samples.size() - 1 - margin]};
}

using Rounds = std::map<Variant, std::vector<RoundResult>>;

Rounds run_interleaved(const Workload& workload, int rounds) {
  const fs::path scratch =
      fs::temp_directory_path() / ("stepscope-bench-" + std::to_string(getpid()));
  std::mt19937 random(static_cast<unsigned>(rounds));
  auto order = kVariants;
  Rounds results;
  for (int round = -1; round < rounds; ++round) {  // The first only warms up.
    std::ranges::shuffle(order, random);
    for (const NamedVariant& named : order) {
      fs::create_directories(scratch);
      for (int step = 0; step < 3; ++step) {
        workload.step();  // So that none pays for the caches that the last one emptied.
      }
      const RoundResult result = run_round(named.variant, workload, scratch);
      fs::remove_all(scratch);
      if (round >= 0) {
        results[named.variant].push_back(result);
      }
    }
  }
  return results;
}

Median median_per_op(const Rounds& results, const auto& nanoseconds_in_round) {
  const std::vector<RoundResult>& stock = results.at(Variant::stock);
  std::vector<double> samples(stock.size());
  for (std::size_t round = 0; round < samples.size(); ++round) {
    samples[round] = nanoseconds_in_round(round) / static_cast<double>(stock[round].ops);
  }
  return median_of(samples);
}

/// Against the unprofiled time of the same round, which cancels slow drift.
Median added_per_op(const Rounds& results, Variant variant) {
  return median_per_op(results, [&](std::size_t round) {
    return results.at(variant)[round].nanoseconds -
           results.at(Variant::unprofiled)[round].nanoseconds;
  });
}

const char* verdict(bool met) {
  return met ? "met" : "MISSED";
}

void print_targets(const Rounds& results) {
  const auto added = [&](Variant variant) { return added_per_op(results, variant).value; };
  const double over_floor = added(Variant::statistics) / added(Variant::floor);
  const double under_stock = added(Variant::stock) / added(Variant::traces);
  const Median idle = added_per_op(results, Variant::idle_hook);
  std::printf("  statistics: %.2f times the floor (target: at most 1.5): %s\n", over_floor,
              verdict(over_floor <= 1.5));
  std::printf("  table and traces: %.1f times less than stock (target: at least 15): %s\n",
              under_stock, verdict(under_stock >= 15));
  std::printf("  idle hook: %.0f to %.0f ns an op (target: not measurably above 0): %s\n", idle.low,
              idle.high, verdict(idle.low <= 0));
}

}  // namespace

void report_overhead(const Workload& workload, int rounds, bool with_targets) {
  const Rounds results = run_interleaved(workload, rounds);
  const double ops_per_step =
      static_cast<double>(results.at(Variant::stock).front().ops) / workload.steps_per_round;
  const Median plain = median_per_op(results, [&](std::size_t round) {
    return results.at(Variant::unprofiled)[round].nanoseconds;
  });
  const double floor = added_per_op(results, Variant::floor).value;

  std::printf("\n%s\n%.0f ops and %.2f ms a step; %d rounds of %d steps\n", workload.title.c_str(),
              ops_per_step, plain.value * ops_per_step / 1e6, rounds, workload.steps_per_round);
  std::printf("  %-32s %11s %18s %9s %8s %12s\n", "", "added ns/op", "95% interval", "of a step",
              "x floor", "footer says");
  for (const auto& [variant, name] : kVariants) {
    if (variant == Variant::unprofiled) {
      continue;
    }
    const Median added = added_per_op(results, variant);
    const Median estimate = median_per_op(
        results, [&](std::size_t round) { return results.at(variant)[round].estimated_cost_ns; });
    std::printf("  %-32s %11.0f %7.0f to %7.0f %8.1f%% %8.2f", name, added.value, added.low,
                added.high, 100 * added.value / plain.value, added.value / floor);
    if (estimate.value > 0) {
      std::printf(" %12.0f", estimate.value);
    }
    std::printf("\n");
  }
  if (with_targets) {
    print_targets(results);
  }
  std::fflush(stdout);
}

}  // namespace bench
