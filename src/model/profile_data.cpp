#include "model/profile_data.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/text.h"

namespace stepscope::detail {
namespace {

template <class T>
void extend(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace

void append(ProfileData& sum, const ProfileData& more) {
  for (const auto flag : {&RunInfo::has_shapes, &RunInfo::has_tensor_lists, &RunInfo::has_stacks,
                          &RunInfo::has_memory, &RunInfo::has_device_memory, &RunInfo::has_flops,
                          &RunInfo::has_layers, &RunInfo::has_events, &RunInfo::counts_flops,
                          &RunInfo::records_device}) {
    sum.run.*flag = sum.run.*flag || more.run.*flag;
  }
  sum.run.has_requests = sum.run.has_requests || more.run.has_requests;
  sum.step_rule = sum.step_rule.empty() ? more.step_rule : sum.step_rule;
  sum.steps += more.steps;
  sum.recorded_steps += more.recorded_steps;
  sum.omits_earlier_cycles = sum.omits_earlier_cycles || more.omits_earlier_cycles;
  sum.observed_ranges += more.observed_ranges;
  sum.cost_ns += more.cost_ns;
  sum.writing_ns += more.writing_ns;
  sum.unbudgeted += more.unbudgeted;
  sum.unbudgeted_cost_ns += more.unbudgeted_cost_ns;
  if (more.run.source <= Source::summary && more.run.overhead_budget != sum.run.overhead_budget) {
    sum.run.overhead_budget = 0;  // The sum was under no one budget.
  }
  sum.step_log.merge(more.step_log);
  sum.peak_resident_bytes = std::max(sum.peak_resident_bytes, more.peak_resident_bytes);
  sum.run.gpu = sum.run.gpu.empty() ? more.run.gpu : sum.run.gpu;
  sum.compiler.merge(more.compiler);
  for (const auto& [name, count] : kLossNames) {
    sum.losses.*count += more.losses.*count;
  }
  add_new(sum.notices, more.notices);
  add_new(sum.unfit, more.unfit);
  add_new(sum.status.headlines, more.status.headlines);
  sum.status.state = std::max(sum.status.state, more.status.state);
  sum.is_thinned = sum.is_thinned || more.is_thinned;
  extend(sum.entries, more.entries);
  extend(sum.segments, more.segments);
  extend(sum.samples, more.samples);
  extend(sum.unstepped_starts_ns, more.unstepped_starts_ns);
  extend(sum.device.work, more.device.work);
  extend(sum.device.ranges, more.device.ranges);
  extend(sum.device.syncs, more.device.syncs);
  sum.totals.add(more.totals);
  sum.has_only_phase_totals = sum.has_only_phase_totals || more.has_only_phase_totals;
  for (const MemoryUse& use : more.memory) {
    add_memory(sum.memory, use);
  }
  if (more.layers && (!sum.layers || more.layers->size() > sum.layers->size())) {
    sum.layers = more.layers;
  }
  sum.metadata = more.metadata;
}

void require_one_rank(const ProfileData& data, const char* action) {
  if (!data.ranks.empty()) {
    throw std::invalid_argument("stepscope: a profile of " + std::to_string(data.ranks.size()) +
                                " ranks cannot " + action + "; take one from ranks()");
  }
}

void check_peak(const Peak& peak) {
  for (const double rate : {peak.flops_per_second, peak.bytes_per_second}) {
    if (!std::isfinite(rate) || (rate < 1 && rate != 0)) {
      throw std::invalid_argument("stepscope: a peak rate is " + format_number(rate) +
                                  "; give it per second, as in 1e12, or 0 for unknown");
    }
  }
}

std::int64_t budgeted_ns(const ProfileData& data) {
  const bool has_loop = !data.run.has_requests && (data.steps > 0 || data.run.command_id.empty());
  const StepLog& log = data.step_log;
  const bool is_past_start = data.unbudgeted.count > 0 && data.steps > data.unbudgeted.count;
  const std::int64_t loop_ns =
      log.statistics.total_ns + (is_past_start ? log.other.validation.time_ns : 0);
  return std::max<std::int64_t>(
      has_loop ? loop_ns - data.unbudgeted.time_ns : data.as_of_ns - data.run.start_ns, 0);
}

std::optional<double> measured_overhead(const ProfileData& data) {
  const std::int64_t steps_ns = budgeted_ns(data);
  if (data.run.overhead_budget == 0 || steps_ns == 0) {
    return std::nullopt;
  }
  return static_cast<double>(data.cost_ns - data.unbudgeted_cost_ns) /
         static_cast<double>(steps_ns);
}

const char* why_no_events(const RunInfo& run) {
  return run.source == Source::capture
             ? "max_event_bytes is 0; raise it to keep events"
             : "only a summary was read; load the run's traces, or its folder";
}

}  // namespace stepscope::detail
