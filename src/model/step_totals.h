#pragma once

#include <stepscope/analysis_results.h>
#include <stepscope/export.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What the accounting adds up over steps. Findings read only this and the rows, and a summary keeps
// both, so a summary gives the same findings as the traces.

namespace stepscope::detail {

inline constexpr auto kStepParts = std::to_array<std::pair<const char*, double StepParts::*>>({
    {"kernel", &StepParts::kernel},
    {"memcpy", &StepParts::memcpy},
    {"memset", &StepParts::memset},
    {"communication", &StepParts::communication},
    {"runtime", &StepParts::runtime},
    {"data_loader", &StepParts::data_loader},
    {"cpu_exec", &StepParts::cpu_exec},
    {"other", &StepParts::other},
    {"total", &StepParts::total},
});

/// Under a budget, `stepscope run` and a flight recorder have the operators of this many first
/// steps.
inline constexpr std::int64_t kDetailedSteps = 100;

using AmountsByName = std::map<std::string, std::int64_t, std::less<>>;

struct PhaseTotals {
  std::int64_t steps = 0;
  AmountsByName time_ns{};

  /// Past 1,024 names, the shortest phases that `more` lacks are folded into one.
  void add(const PhaseTotals& more);
};

/// Sums over steps of what the host and the devices did to each other.
struct DeviceTotals {
  std::int64_t steps = 0;
  StepParts parts_us{};
  /// For each operator, how many of its runtime calls waited for a device.
  AmountsByName blocking_calls{};
  std::int64_t idle_after_blocking_ns = 0;
  std::int64_t product_ns = 0;      ///< In the kernels of matrix products and convolutions.
  std::int64_t tensor_core_ns = 0;  ///< Part of `product_ns`.
  std::set<std::int64_t> devices{};

  void add(const DeviceTotals& more);
};

/// One rank's time in collectives, step by step, for comparing it with other ranks. A long run's
/// steps are joined in groups that depend only on their numbers, so the ranks' groups still match.
struct CollectiveLog {
  /// The process group under which sends and receives are kept. They have no match on other ranks.
  static constexpr std::string_view kPointToPoint = "(point to point)";
  static constexpr std::size_t kMostPeriods = 128;
  static constexpr std::size_t kMostSingleCalls = 256;

  struct Period {
    std::int64_t steps = 0;
    std::int64_t calls = 0;
    std::int64_t time_ns = 0;  ///< In which at least one of the calls was in flight.
    /// Each call's time. Kept only in a run of one or two steps, which has nothing else to compare.
    std::vector<std::int64_t> call_ns{};
  };
  using Periods = std::map<std::int64_t, Period>;

  int shift = 0;  ///< A step is in the period `step >> shift`.
  std::map<std::string, Periods, std::less<>> process_groups{};

  void add(const std::string& process_group, std::int64_t step, Period period);
  void add(CollectiveLog more);
  void coarsen_to(int new_shift);

 private:
  void keep_within_limits();
};

struct STEPSCOPE_API StepTotals {
  PhaseTotals phases{};
  /// Part of `phases`. Findings leave out step 0, which warms up.
  PhaseTotals first_step_phases{};
  PhaseTotals early_phases{};  ///< Part of `phases`: the detailed steps after step 0.
  DeviceTotals device{};       ///< Without step 0.
  DeviceTotals first_step_device{};
  CollectiveLog collectives{};
  std::int64_t validation_nodes = 0;  ///< Autograd nodes that validation passes made.
  bool validation_runs_backward = false;
  double flops = 0;  ///< In the steps of `phases`. Rows may also have those of a step that is open.

  void add(const StepTotals& more);
  /// Without step 0, if there are others.
  [[nodiscard]] PhaseTotals usual_phases() const;
};

}  // namespace stepscope::detail
