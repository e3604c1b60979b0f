#include <alloca.h>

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
    {Variant::control, "unprofiled again (the noise)"},
    {Variant::idle_hook, "hook attached, not recording"},
    {Variant::floor, "empty observer (the floor)"},
    {Variant::flight_recorder, "flight recorder"},
    {Variant::statistics, "statistics with shapes"},
    {Variant::call_sites, "  with call sites"},
    {Variant::events, "the same, keeping events"},
    {Variant::everything, "with layers, memory and FLOPs"},
    {Variant::everything_with_events, "the same, keeping events"},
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

/// Fractions of the same round's unprofiled time, which cancels the machine's drift in speed.
struct Samples {
  std::vector<double> added;
  std::vector<double> added_on_all_threads;
  std::vector<double> estimated;
};

struct Measurement {
  std::map<Variant, Samples> samples;
  std::vector<double> unprofiled_ns;
  double ops_per_round = 0;

  [[nodiscard]] Median added(Variant variant) const { return median_of(samples.at(variant).added); }
  [[nodiscard]] double ns_per_op() const { return median_of(unprofiled_ns).value / ops_per_round; }
};

/// Where the stack and the heap happen to lie moves a step's time by a few percent, and each
/// variant would otherwise keep its own luck for the whole process.
[[gnu::noinline]] RoundResult run_with_random_layout(Variant variant, const Workload& workload,
                                                     const fs::path& scratch,
                                                     std::mt19937& random) {
  static_cast<volatile char*>(alloca(16 + (random() % 4096)))[0] = 0;
  std::vector<std::string> heap_padding(random() % 64);
  for (std::string& padding : heap_padding) {
    padding.resize(random() % 1024);
  }
  for (int step = 0; step < 3; ++step) {
    workload.step();  // So that none pays for the caches that the last one emptied.
  }
  return run_round(variant, workload, scratch);
}

std::map<Variant, RoundResult> run_in_order(const std::vector<Variant>& order,
                                            const Workload& workload, std::mt19937& random) {
  std::map<Variant, RoundResult> results;
  for (const Variant variant : order) {
    const Scratch scratch;
    results[variant] = run_with_random_layout(variant, workload, scratch.path(), random);
  }
  return results;
}

Measurement measure(const Workload& workload, int rounds) {
  // LibTorch's profiler takes so long that it would pull the others of a round apart, and it costs
  // so much that a few rounds give its figure.
  constexpr int kRoundsPerSlowRound = 10;
  std::mt19937 random(static_cast<unsigned>(rounds));
  Measurement measurement;
  for (int round = -1; round < rounds; ++round) {  // The first only warms up.
    std::vector<Variant> order;
    for (const NamedVariant& named : kVariants) {
      if (named.variant < Variant::kineto_traces || round % kRoundsPerSlowRound <= 0) {
        order.push_back(named.variant);
      }
    }
    std::ranges::shuffle(order, random);
    const auto results = run_in_order(order, workload, random);
    if (round < 0) {
      measurement.ops_per_round = static_cast<double>(results.at(Variant::stock).ops);
      continue;
    }
    const double unprofiled_ns = results.at(Variant::unprofiled).nanoseconds;
    measurement.unprofiled_ns.push_back(unprofiled_ns);
    for (const auto& [variant, result] : results) {
      measurement.samples[variant].added.push_back((result.nanoseconds / unprofiled_ns) - 1);
      measurement.samples[variant].added_on_all_threads.push_back(
          (result.processor_ns - results.at(Variant::unprofiled).processor_ns) / unprofiled_ns);
      measurement.samples[variant].estimated.push_back(result.estimated_cost_ns / unprofiled_ns);
    }
  }
  return measurement;
}

void print_targets(const Measurement& measurement) {
  const auto added = [&](Variant variant) { return measurement.added(variant).value; };
  const double over_floor = added(Variant::statistics) / added(Variant::floor);
  const double under_stock = added(Variant::stock) / added(Variant::traces);
  const Median idle = measurement.added(Variant::idle_hook);
  std::printf("  statistics: %.2f times the floor (target: at most 1.25): %s\n", over_floor,
              verdict(over_floor <= 1.25));
  const double call_sites = added(Variant::call_sites) / added(Variant::statistics);
  std::printf("  with_stack: %.2f times statistics alone (target: at most 3): %s\n", call_sites,
              verdict(call_sites <= 3));
  const double flight = added(Variant::flight_recorder) / added(Variant::floor);
  std::printf("  flight recorder: %.2f times the floor (target: at most 1.5): %s\n", flight,
              verdict(flight <= 1.5));
  const double everything = added(Variant::everything) / added(Variant::floor);
  std::printf("  with layers, memory and FLOPs: %.2f times the floor (target: at most 2.5): %s\n",
              everything, verdict(everything <= 2.5));
  std::printf("  table and traces: %.1f times less than stock (target: at least 25): %s\n",
              under_stock, verdict(under_stock >= 25));
  std::printf("  idle hook: %.1f%% to %.1f%% (target: the interval reaches 0): %s\n",
              100 * idle.low, 100 * idle.high, verdict(idle.low <= 0));
}

}  // namespace

void report_overhead(const Workload& workload, int rounds, bool with_targets) {
  const Measurement measurement = measure(workload, rounds);
  const double ops_per_step = measurement.ops_per_round / workload.steps_per_round;
  const double ns_per_op = measurement.ns_per_op();
  const double floor = measurement.added(Variant::floor).value;

  std::printf("\n%s\n%.0f ops and %.2f ms a step; %d rounds of %d steps\n", workload.title.c_str(),
              ops_per_step, ns_per_op * ops_per_step / 1e6, rounds, workload.steps_per_round);
  std::printf("  %-32s %11s %18s %9s %8s %12s %12s\n", "", "added ns/op", "95% interval",
              "of a step", "x floor", "all threads", "footer says");
  for (const auto& [variant, name] : kVariants) {
    if (variant == Variant::unprofiled) {
      continue;
    }
    const Median added = measurement.added(variant);
    std::printf("  %-32s %11.0f %7.0f to %7.0f %8.1f%% %8.2f %12.0f", name, added.value * ns_per_op,
                added.low * ns_per_op, added.high * ns_per_op, 100 * added.value,
                added.value / floor,
                median_of(measurement.samples.at(variant).added_on_all_threads).value * ns_per_op);
    if (const double estimate = median_of(measurement.samples.at(variant).estimated).value;
        estimate > 0) {
      std::printf(" %12.0f", estimate * ns_per_op);
    }
    std::printf("\n");
  }
  std::printf("  between two steps: %.1f us in a Loop alone, %.1f us with an idle hook\n",
              median_of(gaps_between_steps_ns(workload, false)).value / 1000,
              median_of(gaps_between_steps_ns(workload, true)).value / 1000);
  for (const Variant variant : {Variant::statistics, Variant::traces}) {
    const Samples& samples = measurement.samples.at(variant);
    const double ratio =
        median_of(samples.estimated).value / median_of(samples.added_on_all_threads).value;
    std::printf(
        "  the footer, %s traces: %.2f times the cost on all threads (target: within 1.5 times): "
        "%s\n",
        variant == Variant::traces ? "with" : "without", ratio,
        verdict(ratio <= 1.5 && ratio >= 1 / 1.5));
  }
  if (with_targets) {
    print_targets(measurement);
  }
  std::fflush(stdout);
}

}  // namespace bench
