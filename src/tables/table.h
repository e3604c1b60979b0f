#pragma once

#include <stepscope/key_averages.h>

#include <cstdint>
#include <string>
#include <vector>

#include "model/profile_data.h"
#include "model/work_tally.h"

namespace stepscope::detail {

/// What every output says beside its rows.
struct Footer {
  std::string engine{};
  std::int64_t steps = 0;
  std::int64_t recorded_steps = 0;
  bool omits_earlier_cycles = false;
  std::int64_t observed_ranges = 0;
  std::size_t ranks = 1;
  std::optional<double> cost_us{};
  double hooks_us = 0;
  double validation_us = 0;  ///< 0 if validation is in the rows.
  double checkpoints_us = 0;
  double outside_steps_us = 0;  ///< 0 if that is in the rows.
  std::int64_t compilations = 0;
  double compilation_us = 0;
  std::vector<std::string> warnings{};
  std::vector<NamedTime> mean_phases{};
  std::optional<WorkTotals> work{};
  std::optional<std::int64_t> peak_bytes{};  ///< On the host.
  double overhead_budget = 0;
  std::optional<double> measured_overhead{};
  bool has_unbudgeted_steps = false;
  /// False early in a `stepscope run`, where costs that come only once would be most of the share.
  bool has_settled_cost = true;
  double writing_us = 0;
  StepHistory step_history{};
  RunStatus status{};
};

/// Which of the optional columns have anything to show.
struct Measures {
  bool memory = false;
  bool device_memory = false;
  bool device_time = false;
  bool flops = false;
  bool peak = false;
};

Measures measures_of(const ProfileData& data);

struct Table {
  GroupingOptions grouping{};
  bool one_row_an_event = false;
  Measures measures{};
  std::vector<KeyAverage> rows{};
  std::vector<KeyAverage> top_level_rows{};
  double self_cpu_time_total = 0;
  double self_device_time_total = 0;
  Footer footer{};
};

/// In order of first appearance.
std::vector<const StatisticsEntry*> entries_in_tables(const ProfileData& data,
                                                      Included included = {});

Table group_rows(const ProfileData& data, const GroupingOptions& grouping);

Footer make_footer(const ProfileData& data, Included included, bool has_rows);
/// True if some output has a compiled region but no fused kernel, as torch's traces of a CPU do.
/// `has_key(predicate)` says whether a pointer to any of its keys meets the predicate.
bool hides_fused_kernels(const auto& has_key) {
  return has_key([](const Key* key) { return key->is_compiled_region; }) &&
         !has_key([](const Key* key) { return names_fused_kernel(key->name); });
}
inline constexpr std::string_view kFusionWarning =
    "operators that torch.compile fused have no rows or shapes: their time is the self time of "
    "\"Torch-Compiled Region\", \"CompiledFunction\" and \"CompiledFunctionBackward\"; on a CPU, "
    "torch._inductor.config.cpp.enable_kernel_profile names each fused kernel";

/// Longest first.
std::vector<NamedTime> mean_phases(const PhaseTotals& totals);
/// Of a whole run, with what only its samples and its step log know.
std::vector<NamedTime> mean_phases(const ProfileData& data);

std::vector<std::string> describe_losses(const Losses& losses);
std::vector<std::string> warnings_of(const ProfileData& data);
/// The lines that text starts with.
std::vector<std::string> headline_text(const RunStatus& status);
/// The lines that text ends with, which do not repeat the `headlines`.
std::vector<std::string> warning_text(const std::vector<std::string>& warnings,
                                      const std::vector<std::string>& headlines);
/// "Recorded steps: 3 of 10".
std::string recorded_steps_text(const Footer& footer);
/// Only under a budget.
std::string measured_cost_text(const Footer& footer);
/// In microseconds. A trace does not say.
std::optional<double> cost_of(const ProfileData& data);

inline constexpr std::string_view kUnassignedName = "(unassigned)";
/// Throws unless the keys have layers. `asked` is the subject of "needs".
void require_layers(const RunInfo& run, const std::string& asked);

/// The row name for `key`. A user's range must not pass for one of our steps.
std::string row_name(const Key& key, bool has_own_steps);

std::string render_text(const Table& table, const TableOptions& options);
std::string render_markdown(const Table& table, const TableOptions& options);
std::string render_html(const Table& table, const TableOptions& options);
std::string render_csv(const Table& table, const TableOptions& options);
std::string render_json(const Table& table, const TableOptions& options);

}  // namespace stepscope::detail
