#pragma once

#include <stepscope/analysis.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/findings/one_offs.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// What the rules look at, for one rank: its rows and its `StepTotals`, which a summary has too.
/// Times are microseconds, and means for each step, without step 0 if there are others.
struct Evidence {
  /// `job` has the compilations of all ranks.
  Evidence(const ProfileData& profile, const StepTotals& sums, const RankAnalysis& analysed,
           const CompileLog& job);

  const ProfileData* data;
  const StepTotals* totals;
  const RankAnalysis* rank;

  /// Null without a device, and for a summary from the first release.
  const DeviceTotals* device = nullptr;
  /// The program used a device that was not recorded, so an operator's time says little of its
  /// work.
  bool has_only_host_times = false;
  StepParts parts;  ///< All zero without `device`.
  std::map<std::string, double, std::less<>> phases;
  /// Less validation and `one_offs`. 0 if there is no step.
  double step_us = 0;
  /// What the first step took beyond the others, which the statistics still have.
  double warm_up_us = 0;
  StepLog step_log;  ///< Of all steps, recorded or not.
  OneOffs one_offs;  ///< `phases` and `parts` are without them too.
  /// The numbers of the steps that the statistics cover.
  StepRange recorded{};
  /// How many steps the statistics cover.
  double counted_steps = 1;
  /// Of the training loop: no validation, and no loader's worker.
  std::vector<const StatisticsEntry*> entries;
  double kernel_us = 0;  ///< From the statistics.
  /// Of the steps after the first or, if there are none, of the whole run. Idle threads, validation
  /// and compilation are left out.
  std::vector<SampleView> samples;

  [[nodiscard]] double per_device_step_us(std::int64_t total_ns) const {
    return to_microseconds(total_ns) / static_cast<double>(device->steps);
  }
  [[nodiscard]] double phase_us(std::string_view name) const;
  [[nodiscard]] bool is_over(double share, double time_us) const {
    return time_us > share * step_us;
  }
  [[nodiscard]] double per_step_us(std::int64_t total_ns) const {
    return to_microseconds(total_ns) / counted_steps;
  }
  /// "12.5 ms a step (33%)".
  [[nodiscard]] std::string of_a_step(double time_us) const;
  /// True for calls that ran only in the first of several steps, or only in one that compiled.
  [[nodiscard]] bool ran_only_once(const StatisticsEntry& entry) const;

 private:
  void take_off_one_offs(double steps);
};

/// About the most that the host needs to dispatch an operator which only launches its work.
inline constexpr std::int64_t kDispatchNs = 50'000;

/// What calls took beyond that.
double time_past_dispatch_ns(const Statistics& calls);

/// "12.5 ms".
std::string spoken_us(double time_us);
/// "33%".
std::string spoken_share(double part, double whole);
/// Cut short if it is long, and safe for a terminal.
std::string spoken_text(std::string_view name);

}  // namespace stepscope::detail
