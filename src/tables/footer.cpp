#include <algorithm>
#include <functional>

#include "accounting/completed_phases.h"
#include "base/text.h"
#include "model/host_times.h"
#include "tables/device_warnings.h"
#include "tables/table.h"

namespace stepscope::detail {

std::vector<std::string> describe_losses(const Losses& losses) {
  std::vector<std::string> lines;
  const auto describe = [&](std::int64_t count, std::string_view noun, const char* rest) {
    if (count > 0) {
      lines.push_back(counted(count, noun) + rest);
    }
  };
  describe(losses.unkeyed_calls, "call",
           " with rare shapes or names folded into \"(other shapes)\" rows to stay under max_keys: "
           "totals are exact, but a shape's own row may lack its earlier calls; raise max_keys");
  describe(losses.cut_ranges, "range", " cut short: still open when recording stopped");
  describe(losses.dropped_events, "event",
           " dropped from traces and events(), not from statistics; raise max_event_bytes");
  describe(losses.evicted_events, "older event",
           " dropped from events() and exports, not from statistics or trace files; raise "
           "max_event_bytes");
  describe(losses.unwritten_traces, "trace",
           " not written: the disk failed or was slower than training");
  describe(losses.deleted_traces, "old trace",
           " deleted to stay under max_disk_bytes and 100,000 files");
  describe(losses.dropped_device_records, "device record",
           " dropped, so device times are too low: work was not reported, came too late or had "
           "wrong times");
  return lines;
}

std::vector<std::string> warnings_of(const ProfileData& data) {
  std::vector<std::string> warnings = data.status.headlines;
  // First, because it changes the meaning of every time, and some views show only a few warnings.
  if (has_only_host_times(data)) {
    warnings.emplace_back(kHostTimesWarning);
  }
  add_new(warnings, describe_losses(data.losses));
  if (std::optional<std::string> warning = covered_work_warning(data)) {
    warnings.push_back(*std::move(warning));
  }
  warnings.insert(warnings.end(), data.notices.begin(), data.notices.end());
  if (hides_fused_kernels([&](auto matches) {
        return std::ranges::any_of(data.entries, matches, &StatisticsEntry::key);
      })) {
    warnings.emplace_back(kFusionWarning);
  }
  if (!data.run.unseen.empty()) {
    warnings.push_back(data.run.unseen);
  }
  return warnings;
}

std::vector<std::string> headline_text(const RunStatus& status) {
  std::vector<std::string> lines;
  lines.reserve(status.headlines.size());
  for (const std::string& headline : status.headlines) {
    lines.push_back(capitalised(printable(headline)) + '.');
  }
  return lines;
}

std::vector<std::string> warning_text(const std::vector<std::string>& warnings,
                                      const std::vector<std::string>& headlines) {
  std::vector<std::string> lines;
  for (const std::string& warning : warnings) {
    if (std::ranges::find(headlines, warning) == headlines.end()) {
      lines.push_back("Warning: " + printable(warning));
    }
  }
  return lines;
}

std::string recorded_steps_text(const Footer& footer) {
  std::string text =
      "Recorded steps: " + std::to_string(footer.recorded_steps) + " of " +
      std::to_string(footer.steps) +
      (footer.omits_earlier_cycles ? ", the latest cycle only" : "") +
      (footer.ranks > 1 ? ", summed over " + std::to_string(footer.ranks) + " ranks" : "");
  if (footer.has_unbudgeted_steps && footer.recorded_steps < footer.steps) {
    const bool has_later =
        footer.recorded_steps >
        kDetailedSteps * std::max(static_cast<std::int64_t>(footer.ranks), std::int64_t{1});
    text += ": the first " + std::to_string(kDetailedSteps) +
            (has_later ? ", and a sample of the rest" : "");
  }
  return text;
}

std::string measured_cost_text(const Footer& footer) {
  return "Measured profiler cost: " + format_percent(footer.measured_overhead.value_or(0), 1) +
         " under a budget of " + format_percent(footer.overhead_budget, 1) +
         (footer.has_unbudgeted_steps ? ", after the first " + counted(kDetailedSteps, "step")
                                      : "");
}

std::optional<double> cost_of(const ProfileData& data) {
  return data.run.source <= Source::summary ? std::optional(to_microseconds(data.cost_ns))
                                            : std::nullopt;
}

std::vector<NamedTime> mean_phases(const PhaseTotals& totals) {
  std::vector<NamedTime> phases;
  for (const auto& [name, time_ns] : totals.time_ns) {
    if (totals.steps > 0 && time_ns > 0) {
      phases.push_back(
          {.name = name, .time_us = to_microseconds(time_ns) / static_cast<double>(totals.steps)});
    }
  }
  std::ranges::stable_sort(phases, std::greater{}, &NamedTime::time_us);
  return phases;
}

std::vector<NamedTime> mean_phases(const ProfileData& data) {
  return mean_phases(completed_phases(
      has_faster_steps(data) ? phases_of_all_steps(data) : data.totals.phases, data));
}

Footer make_footer(const ProfileData& data, Included included, bool has_rows) {
  constexpr std::int64_t kSettlingNs = 5'000'000'000;
  Footer footer{.engine = data.run.engine,
                .steps = data.steps,
                .recorded_steps = data.recorded_steps,
                .omits_earlier_cycles = data.omits_earlier_cycles,
                .observed_ranges = data.observed_ranges,
                .ranks = std::max<std::size_t>(data.ranks.size(), 1),
                .cost_us = cost_of(data),
                .warnings = warnings_of(data),
                .mean_phases = mean_phases(data),
                .overhead_budget = data.run.overhead_budget,
                .measured_overhead = measured_overhead(data),
                .has_unbudgeted_steps = data.unbudgeted.count > 0,
                .has_settled_cost = data.run.command_id.empty() || budgeted_ns(data) > kSettlingNs,
                .writing_us = to_microseconds(data.writing_ns),
                .step_history = data.step_log.history(),
                .status = data.status};
  if (data.run.has_flops) {
    footer.work = total_work(data, included);
  }
  for (const MemoryUse& use : data.memory) {
    footer.peak_bytes = use.device || !data.run.has_memory ? footer.peak_bytes : use.peak_bytes;
  }
  for (const StatisticsEntry& entry : data.entries) {
    const double total_us = to_microseconds(entry.statistics.total_ns);
    if (entry.key->kind == RangeKind::hook && !entry.key->in_validation &&
        !(entry.key->name == kCheckpointPhase && entry.key->phase.starts_with(kHookPrefix))) {
      (entry.key->name == kCheckpointPhase ? footer.checkpoints_us : footer.hooks_us) += total_us;
    } else if (entry.key->outside_steps && makes_row(entry.key->kind) && !included.outside_steps) {
      footer.outside_steps_us += to_microseconds(entry.statistics.self_ns);
    } else if (entry.key->kind == RangeKind::validation && !included.validation) {
      footer.validation_us += total_us;
    } else if (entry.key->kind == RangeKind::compilation) {
      footer.compilations += entry.statistics.count;
      footer.compilation_us += total_us;
    }
  }
  if (!has_rows && !data.why_empty.empty()) {
    footer.warnings.insert(footer.warnings.begin() + std::ssize(data.status.headlines),
                           data.why_empty);
  }
  return footer;
}

}  // namespace stepscope::detail
