#include "analysis/throughput/tracker_metrics.h"

namespace stepscope::detail {

RunFigures figures_of(const ProfileData& data) {
  std::optional<double> overhead = measured_overhead(data);
  if (const std::int64_t steps_ns = data.step_log.statistics.total_ns; !overhead && steps_ns > 0) {
    overhead = static_cast<double>(data.cost_ns) / static_cast<double>(steps_ns);
  }
  return {.work = work_of_step(data, data.totals),
          .overhead = overhead,
          .peak_memory_bytes = data.peak_resident_bytes,
          .peak_device_memory_bytes = data.peak_device_bytes};
}

std::map<std::string, double> tracker_metrics(const StepSums& sums, const RunFigures& run) {
  std::map<std::string, double> metrics;
  const auto add = [&](const char* name, std::optional<double> value) {
    if (value) {
      metrics.emplace(name, *value);
    }
  };
  const auto if_known = [](std::int64_t bytes) {
    return bytes > 0 ? std::optional(static_cast<double>(bytes)) : std::nullopt;
  };
  add("overhead", run.overhead);
  add("peak_memory_bytes", if_known(run.peak_memory_bytes));
  add("peak_device_memory_bytes", if_known(run.peak_device_memory_bytes));
  const std::optional<Throughput> throughput = throughput_of(sums, run.work);
  if (!throughput) {
    return metrics;
  }
  const auto mean_seconds = [&](std::int64_t total_ns) {
    return static_cast<double>(total_ns) / 1e9 / static_cast<double>(sums.steps);
  };
  add("step_seconds", mean_seconds(sums.time_ns));
  if (sums.data_wait_ns) {
    add("data_wait_seconds", mean_seconds(*sums.data_wait_ns));
  }
  add("flops_per_second", throughput->flops_per_second);
  add("mfu", throughput->mfu);
  for (const auto& [name, rate] : throughput->per_second) {
    metrics.emplace(name + "_per_second", rate);
  }
  return metrics;
}

}  // namespace stepscope::detail
