#include "analysis/throughput/throughput.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/names.h"
#include "model/work_tally.h"

namespace stepscope::detail {
namespace {

/// For the type that has the most FLOPs. None if the host did most of the work.
std::optional<NamedPeak> peak_of_device(const ProfileData& data, const StepTotals& totals,
                                        double all_flops) {
  std::map<std::string_view, double> by_type;
  double on_device = 0;
  for (const StatisticsEntry& entry : data.entries) {
    const Key& key = *entry.key;
    if (key.work && is_in_tables(key, data.run) && (key.off_host || entry.device_ns.total > 0)) {
      const double flops = work_of_calls(entry).flops;
      on_device += flops;
      if (!key.inputs.empty()) {
        by_type[key.inputs.front().type] += flops;
      }
    }
  }
  if (by_type.empty() || on_device < all_flops / 2) {
    return std::nullopt;
  }
  const RunInfo& run = data.run;
  std::optional<NamedPeak> peak = peak_of_gpu(
      run.gpu.empty() && !run.devices.empty() ? run.devices.front().name : run.gpu,
      std::ranges::max_element(by_type, {}, [](const auto& each) { return each.second; })->first);
  // One process may compute on several, as under DataParallel.
  if (const std::size_t gpus = totals.device.devices.size(); peak && gpus > 1) {
    peak->flops_per_second *= static_cast<double>(gpus);
    peak->source = std::to_string(gpus) + " x " + peak->source;
  }
  return peak;
}

}  // namespace

StepSums StepSums::since(const StepSums& earlier) const {
  StepSums later{.steps = steps - earlier.steps,
                 .time_ns = time_ns - earlier.time_ns,
                 .data_wait_ns = data_wait_ns,
                 .counts = counts};
  if (later.data_wait_ns) {
    *later.data_wait_ns -= earlier.data_wait_ns.value_or(0);
  }
  for (const auto& [name, amount] : earlier.counts.sums()) {
    later.counts.add(name, -amount);
  }
  return later;
}

StepSums sums_of(const StepLog& log, const WallSplit& wall) {
  return {.steps = log.statistics.count,
          .time_ns = wall.training_ns + wall.stalls_ns,
          .data_wait_ns = log.data_wait_ns,
          .counts = log.counts};
}

std::optional<StepWork> work_of_step(const ProfileData& data, const StepTotals& totals) {
  const WorkTotals rows = total_work(data);
  // Requests, and summaries of earlier releases, have FLOPs only in their rows.
  const bool has_totals = totals.flops > 0 && totals.phases.steps > 0;
  const std::int64_t steps = has_totals ? totals.phases.steps : data.recorded_steps;
  if (rows.flops <= 0 || steps <= 0) {
    return std::nullopt;
  }
  const double given = data.run.peak.flops_per_second;
  return StepWork{.flops = (has_totals ? totals.flops : rows.flops) / static_cast<double>(steps),
                  .uncounted_share = 1 - rows.counted_share,
                  .peak = given > 0 ? NamedPeak{.flops_per_second = given, .source = "given"}
                                    : peak_of_device(data, totals, rows.flops)};
}

std::optional<Throughput> throughput_of(const StepSums& sums, const std::optional<StepWork>& work) {
  if (sums.steps <= 0 || sums.time_ns <= 0) {
    return std::nullopt;
  }
  const double seconds = static_cast<double>(sums.time_ns) / 1e9;
  const double steps_per_second = static_cast<double>(sums.steps) / seconds;
  Throughput throughput{.per_second = {{std::string(kStepsName), steps_per_second}}};
  for (const auto& [name, amount] : sums.counts.sums()) {
    throughput.per_second.emplace(name, amount / seconds);
  }
  if (work) {
    const double flops_per_second = work->flops * steps_per_second;
    throughput.flops_per_second = flops_per_second;
    throughput.uncounted_share = work->uncounted_share;
    if (const std::optional<NamedPeak>& peak = work->peak) {
      throughput.mfu = flops_per_second / peak->flops_per_second;
      throughput.peak_flops_per_second = peak->flops_per_second;
      throughput.peak_source = peak->source;
    }
  }
  return throughput;
}

}  // namespace stepscope::detail
