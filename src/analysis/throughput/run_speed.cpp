#include "analysis/throughput/run_speed.h"

#include <algorithm>
#include <cmath>

#include "accounting/step_time.h"
#include "analysis/steps/step_history.h"
#include "analysis/throughput/throughput.h"
#include "model/host_times.h"

namespace stepscope::detail {
namespace {

/// For a trace, or a summary of an earlier release. It cannot tell stalls from training.
WallSplit split_from_totals(const RankAnalysis& rank, const ProfileData& data,
                            const StepTotals& totals, std::int64_t steps_ns) {
  const auto in_ns = [](double time_us) -> std::int64_t { return std::llround(1000 * time_us); };
  const std::int64_t compiling_ns =
      std::min(StepTime::of_phases(totals.phases.time_ns).compilation_ns, steps_ns);
  const OtherTimes& other = data.step_log.other;
  const std::int64_t saving_in_steps_ns = std::clamp<std::int64_t>(
      other.checkpoints.time_ns - other.checkpoints_between_steps_ns, 0, steps_ns - compiling_ns);
  WallSplit wall{.training_ns = steps_ns - compiling_ns - saving_in_steps_ns,
                 .setup_ns = in_ns(rank.setup_us),
                 .compiling_ns = compiling_ns,
                 .validation_ns = in_ns(rank.validation.time_us),
                 .checkpoints_ns = in_ns(rank.checkpoints.time_us)};
  for (const auto& [name, part] : kWallParts) {
    wall.total_ns += wall.*part;
  }
  if (data.run.source == Source::summary) {
    wall.total_ns = std::max(wall.total_ns, data.as_of_ns - data.run.start_ns);
  } else if (!rank.steps.empty()) {
    const StepAnalysis& last = rank.steps.back();
    const double span_us = last.start_us + last.parts_us.total - rank.steps.front().start_us;
    wall.total_ns = std::max(wall.total_ns, wall.setup_ns + in_ns(span_us));
  }
  return wall;
}

WallTime in_microseconds(const WallSplit& wall) {
  std::int64_t other_ns = wall.total_ns;
  for (const auto& [name, part] : kWallParts) {
    other_ns -= wall.*part;
  }
  return {.total_us = to_microseconds(wall.total_ns),
          .training_us = to_microseconds(wall.training_ns),
          .setup_us = to_microseconds(wall.setup_ns),
          .compiling_us = to_microseconds(wall.compiling_ns),
          .validation_us = to_microseconds(wall.validation_ns),
          .checkpoints_us = to_microseconds(wall.checkpoints_ns),
          .stalls_us = to_microseconds(wall.stalls_ns),
          .other_us = to_microseconds(other_ns)};
}

}  // namespace

void add_run_speed(RankAnalysis& rank, const ProfileData& data, const StepTotals& totals,
                   bool ends_in_stub) {
  if (data.peak_resident_bytes > 0) {
    rank.peak_resident_bytes = data.peak_resident_bytes;
  }
  for (const LossCurve::Point& point : data.step_log.loss.points()) {
    rank.loss.push_back({.step = point.first_step, .loss = point.mean});
  }
  const StepLog log = step_log_of(data, rank, ends_in_stub);
  const bool has_only_events = data.step_log.statistics.count == 0;
  if (log.statistics.count == 0 || (has_only_events && !rank.steps.front().step)) {
    return;
  }
  const WallSplit wall = log.wall.total_ns > 0
                             ? log.wall
                             : split_from_totals(rank, data, totals, log.statistics.total_ns);
  StepSums sums = sums_of(log, wall);
  if (!data.run.has_requests) {
    rank.wall_time = in_microseconds(wall);
  } else {
    // Requests overlap, and a server waits between them.
    sums.time_ns = data.run.source <= Source::summary
                       ? data.as_of_ns - data.run.start_ns - log.other.setup_ns
                       : wall.total_ns - wall.setup_ns;
  }
  rank.throughput = throughput_of(sums, work_of_step(data, totals));
  // The host can run only so far ahead of a device, so over a whole run their rates agree. In the
  // few steps of a torch trace they need not, and a rate over the peak shows that they do not.
  if (std::optional<Throughput>& rates = rank.throughput;
      rates && has_only_host_times(data) &&
      (data.run.source == Source::torch_trace || rates->mfu > 1)) {
    rates = throughput_of(sums, std::nullopt);
  }
}

void add_hangs(std::vector<RankAnalysis>& ranks, const std::vector<Profile>& profiles,
               const WorkerStatuses& workers) {
  for (const WorkerStatus& worker : workers) {
    const auto rank = std::ranges::lower_bound(ranks, worker.run.rank, {}, &RankAnalysis::rank);
    if (rank == ranks.end() || rank->rank != worker.run.rank) {
      continue;
    }
    if (std::optional<WallTime>& wall = rank->wall_time; wall && worker.stall) {
      const ProfileData& data = profiles[static_cast<std::size_t>(rank - ranks.begin())].data();
      const std::int64_t saved_ns =
          data.as_of_ns + data.run.unix_offset_ns - data.run.clock_offset_ns;
      const double later_us = std::max(to_microseconds(worker.as_of_ns - saved_ns), 0.0);
      const double hang_us = std::clamp(to_microseconds(worker.as_of_ns - worker.stall->since_ns),
                                        0.0, wall->other_us + later_us);
      wall->total_us += later_us;
      wall->stalls_us += hang_us;
      wall->other_us += later_us - hang_us;
    }
  }
}

}  // namespace stepscope::detail
