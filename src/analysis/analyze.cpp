#include <stepscope/analysis.h>

#include <algorithm>
#include <array>
#include <functional>

#include "accounting/completed_phases.h"
#include "accounting/device_totals.h"
#include "accounting/loader_threads.h"
#include "accounting/replay.h"
#include "analysis/analyses.h"
#include "analysis/findings/findings.h"
#include "analysis/hangs/verdict.h"
#include "analysis/ranks/collective_rows.h"
#include "analysis/ranks/collectives.h"
#include "analysis/ranks/rank_spread.h"
#include "analysis/ranks/stragglers.h"
#include "analysis/steps/step_history.h"
#include "analysis/steps/step_means.h"
#include "analysis/steps/step_weights.h"
#include "analysis/throughput/run_speed.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/trace/categories.h"
#include "model/host_times.h"
#include "model/roles.h"
#include "run_folder/incidents.h"
#include "tables/lines.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

void add_means(RankAnalysis& rank, const Timeline& timeline) {
  const ProfileData& data = *timeline.data;
  const std::size_t count = rank.steps.size() - (ends_in_stub(timeline.steps) ? 1 : 0);
  StepAnalysis mean =
      mean_of_steps(std::span(rank.steps).first(count), weigh_steps(data, timeline.steps));
  if (StepParts& parts = mean.parts_us; has_faster_steps(data) && timeline.work().empty()) {
    parts.total = data.step_log.history().mean;
    const std::array observed{&parts.cpu_exec, &parts.runtime, &parts.other};
    if (const TimedCalls& calls = data.step_log.calls; calls.steps > 0 && calls.data_ns > 0) {
      parts.data_loader = std::min(to_microseconds(calls.data_ns / calls.steps), parts.total);
      fit_to_all_steps(observed, std::array{&parts.communication}, parts.total - parts.data_loader);
    } else {
      fit_to_all_steps(observed, std::array{&parts.data_loader, &parts.communication}, parts.total);
    }
  }
  rank.mean_step_us = mean.parts_us;
  const bool knows_more =
      has_faster_steps(data) || summary_knows_more(data, timeline.steps) ||
      completed_phases(data.totals.phases, data).time_ns != data.totals.phases.time_ns;
  rank.mean_phases = knows_more ? mean_phases(data) : std::move(mean.phases);
  sort_largest_first(rank.mean_phases, &NamedTime::time_us);
}

std::int64_t loader_workers_ns(const ProfileData& data) {
  const std::set<std::int64_t> loaders = find_loader_threads(data);
  std::int64_t time_ns = 0;
  for (const StatisticsEntry& entry : data.entries) {
    const bool is_workers = loaders.contains(entry.thread->id) && entry.key->is_training();
    time_ns += is_workers ? entry.statistics.self_ns : 0;
  }
  return time_ns;
}

/// The profile's own totals, with what only its events can add to them.
StepTotals totals_of(const Timeline& timeline) {
  const ProfileData& data = *timeline.data;
  StepTotals totals = data.totals;
  // A run with no step marks has no totals, and the first release kept only the phases'.
  if (!timeline.steps.empty() && (totals.phases.steps == 0 || data.has_only_phase_totals)) {
    ProfileData events{.run = data.run,
                       .segments = data.segments,
                       .device = data.device,
                       .unstepped_starts_ns = data.unstepped_starts_ns};
    account_for_events(events);
    totals = std::move(events.totals);
  }
  if (!timeline.work().empty() && totals.device.steps + totals.first_step_device.steps == 0) {
    add_device_totals(totals, timeline, 0,
                      timeline.steps.size() - (ends_in_stub(timeline.steps) ? 1 : 0));
  }
  return totals;
}

RankTimes times_of(const Evidence& run) {
  if (run.data->has_only_phase_totals && run.rank->steps.empty()) {
    CollectiveLog log = collective_log_from_rows(*run.data);
    const auto steps = static_cast<double>(log.process_groups[""].size());
    return {.collectives = std::move(log), .step_us = run.step_us, .steps = steps};
  }
  return {.collectives = run.totals->collectives,
          .step_us = run.step_us,
          .steps = static_cast<double>(run.totals->phases.steps)};
}

/// What a run's statistics say, with or without its events.
RankAnalysis analyze_statistics(const ProfileData& data) {
  RankAnalysis rank{.rank = data.run.rank,
                    .step_count = data.recorded_steps,
                    .memory = analyze_memory(data),
                    .work = analyze_work(data)};
  const auto if_any_assigned = [](LayerTree tree) {
    const bool has_any = !tree.rows.empty() && tree.rows.front().name != kUnassignedName;
    return has_any ? std::move(tree.rows) : std::vector<LayerRow>();
  };
  Lines lines = find_lines(data.samples);
  rank.lines = std::move(lines.rows);
  rank.gc = lines.gc;
  if (data.run.has_layers) {
    rank.layers = if_any_assigned(find_layers(data));
  }
  if (has_ranges(data.run)) {
    rank.ranges = if_any_assigned(find_ranges(data));
  }
  return rank;
}

/// `origin_ns` is in Unix time. A rank that `is_alone` has every core to itself.
RankAnalysis analyze_rank(const Timeline& timeline, std::int64_t origin_ns, bool is_alone) {
  const ProfileData& data = *timeline.data;
  RankAnalysis rank = analyze_statistics(data);
  rank.loader_workers_us =
      to_microseconds(loader_workers_ns(data)) /
      static_cast<double>(std::max<std::int64_t>({rank.step_count, std::ssize(timeline.steps), 1}));
  if (timeline.steps.empty()) {
    rank.mean_phases = mean_phases(data);
    add_whole_run(rank, data, false);
    return rank;
  }
  // Every view counts steps as the summary does, since not every step has a trace.
  if (!data.run.command_id.empty() && !timeline.steps.front().number) {
    rank.step_count = 0;  // `stepscope run` has looked for steps, and found none.
  } else if (data.run.source != Source::summary || data.recorded_steps == 0) {
    rank.step_count = std::ssize(timeline.steps);
  }
  std::vector<StepParts> parts;
  std::vector<PhaseTotals> phases;
  std::vector<std::function<void()>> tasks{
      [&] {
        if (!data.run.has_requests) {  // They overlap, so no one path leads through them.
          rank.critical_path = find_critical_path(timeline);
        }
      },
      [&] { parts = split_into_parts(timeline); },
      [&] { phases = split_into_phases(timeline.tree.events, timeline.steps); }};
  if (!timeline.work().empty()) {
    tasks.insert(tasks.begin(), {[&] { rank.sequences = analyze_sequences(timeline); },
                                 [&] { rank.launches = analyze_launches(timeline); },
                                 [&] { rank.streams = analyze_streams(timeline); },
                                 [&] { rank.kernels = analyze_kernels(timeline); },
                                 [&] { rank.device = analyze_device_time(timeline); },
                                 [&] { rank.copies = analyze_copies(timeline); }});
  }
  if (is_alone) {
    run_in_parallel(tasks.size(), [&](std::size_t task, std::size_t /*worker*/) { tasks[task](); });
  } else {
    for (const std::function<void()>& task : tasks) {
      task();
    }
  }
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Step& step = timeline.steps[index];
    rank.steps.push_back(
        {.step = step.number,
         .start_us = to_microseconds(step.window.start_ns + data.run.unix_offset_ns - origin_ns),
         .parts_us = parts[index],
         .phases = mean_phases(phases[index])});
  }
  add_means(rank, timeline);
  add_whole_run(rank, data, ends_in_stub(timeline.steps));
  if (data.run.source > Source::summary) {
    rank.setup_us = to_microseconds(
        std::max<std::int64_t>(timeline.steps.front().host.start_ns - data.run.start_ns, 0));
  }
  return rank;
}

void explain_gaps(const Timeline& timeline, const RankAnalysis& rank, const std::string& prefix,
                  Analysis& analysis) {
  const ProfileData& data = *timeline.data;
  const auto note = [&](std::string text) { analysis.notes.push_back(std::move(text)); };
  if (rank.steps.empty()) {
    return;
  }
  if (!rank.steps.front().step) {
    note(rank.step_count == 0 ? "no steps were found, so figures for a step are of the whole run"
                              : "there are no step marks, so each trace is one step");
  } else if (const auto traced = std::ssize(rank.steps); traced < data.recorded_steps) {
    const std::string cover =
        "cover " + std::to_string(traced) + " of " + counted(data.recorded_steps, "recorded step");
    if (data.is_thinned && data.run.source == Source::summary) {
      note(prefix + "the traces are thinned, and " + cover +
           "; figures for a step stand for all, and totals of the critical path, the device and "
           "collectives are of the traced steps");
    } else {
      analysis.warnings.push_back(prefix + "the events " + cover);
    }
  } else if (traced > rank.step_count) {
    note(prefix + "the traces go on past the last summary, to step " +
         std::to_string(rank.steps.back().step.value_or(0)));
  }
  if (has_faster_steps(data)) {
    note(prefix + "operators were recorded in " + std::to_string(data.recorded_steps) + " of " +
         counted(data.steps, "step") +
         ", which that slows; the mean step is of all steps, split as the recorded ones are");
  }
  if (rank.steps.front().step && !data.unstepped_starts_ns.empty()) {
    note(prefix + counted(std::ssize(data.unstepped_starts_ns), "trace") +
         " with no step marks added to no step");
  }
  if (ends_in_stub(timeline.steps)) {
    note(
        "the last step is nearly empty, as when a loop ends after step(), so the means and "
        "percentiles leave it out");
  }
  if (!rank.device && !has_only_host_times(data)) {
    note("there is no device work, so the device analyses do not apply");
  }
  const auto orphans = std::ranges::count(
      data.device.work, nullptr, [](const DeviceWork& work) { return work.launch.record; });
  if (orphans > 0) {
    note(prefix + counted(orphans, "piece") +
         " of device work had no launch in the trace, so no operator is credited");
  }
}

/// No figure is the worse for counters that were left out.
void move_counters_to_notes(Analysis& analysis) {
  const auto notes = std::ranges::stable_partition(
      analysis.warnings, [](const std::string& line) { return !line.ends_with(kCountersLeftOut); });
  analysis.notes.insert(analysis.notes.end(), notes.begin(), notes.end());
  analysis.warnings.erase(notes.begin(), notes.end());
}

/// One warning for all the ranks that have the same reason. True if there are any.
bool explain_missing_events(const std::vector<Profile>& ranks, Analysis& analysis) {
  std::map<std::string, std::vector<std::int64_t>> by_reason;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (const RunInfo& run = ranks[index].data().run; analysis.ranks[index].steps.empty()) {
      by_reason[run.has_events ? "none were recorded" : why_no_events(run)].push_back(run.rank);
    }
  }
  for (const auto& [reason, affected] : by_reason) {
    analysis.warnings.push_back((ranks.size() > 1 ? describe_ranks(affected) + ": " : "") +
                                "there are no events to analyse, because " + reason);
  }
  return !by_reason.empty();
}

}  // namespace
}  // namespace detail

Analysis analyze(const Profile& profile) {
  const std::vector<Profile> ranks = profile.ranks();
  const auto unix_start = [](const Profile& rank) {
    return rank.data().run.start_ns + rank.data().run.unix_offset_ns;
  };
  const std::int64_t origin_ns = unix_start(std::ranges::min(ranks, {}, unix_start));

  Analysis analysis{.ranks = std::vector<RankAnalysis>(ranks.size()),
                    .warnings = profile.warnings(),
                    .run = profile.run_status(),
                    .language = profile.data().run.language};
  std::vector<std::vector<detail::CollectiveCall>> collectives(ranks.size());
  std::vector<detail::StepNumbers> traced_steps(ranks.size());
  std::vector<detail::RankTimes> times(ranks.size());
  std::vector<detail::RankFindings> findings(ranks.size());
  std::vector<Analysis> remarks(ranks.size());
  detail::run_in_parallel(ranks.size(), [&](std::size_t index, std::size_t /*worker*/) {
    const detail::Timeline timeline(ranks[index].data());
    analysis.ranks[index] = detail::analyze_rank(timeline, origin_ns, ranks.size() == 1);
    collectives[index] = detail::find_collectives(timeline);
    for (const detail::Step& step : timeline.steps) {
      traced_steps[index].insert(step.number);
    }
    const detail::StepTotals totals = detail::totals_of(timeline);
    detail::add_run_speed(analysis.ranks[index], *timeline.data, totals,
                          detail::ends_in_stub(timeline.steps));
    const detail::Evidence evidence(*timeline.data, totals, analysis.ranks[index],
                                    profile.data().compiler);
    findings[index] = detail::findings_of_rank(evidence);
    times[index] = detail::times_of(evidence);
    const std::string prefix =
        ranks.size() > 1 ? "rank " + std::to_string(ranks[index].rank()) + ": " : "";
    detail::explain_gaps(timeline, analysis.ranks[index], prefix, remarks[index]);
  });
  for (const Analysis& own : remarks) {
    detail::add_new(analysis.notes, own.notes);
    detail::add_new(analysis.warnings, own.warnings);
  }
  detail::move_counters_to_notes(analysis);
  if (detail::explain_missing_events(ranks, analysis)) {
    analysis.collectives = detail::collectives_in_rows(ranks);
  } else {
    if (profile.data().is_thinned) {
      detail::keep_shared_steps(collectives, traced_steps);
    }
    detail::match_collectives(collectives, analysis);
  }
  detail::find_stragglers(std::move(times), analysis);
  analysis.spread = detail::find_spread(ranks, analysis);
  analysis.findings = detail::findings_of_job(findings, analysis);
  if (const auto& workers = profile.data().workers) {
    detail::put_verdict_first(*workers, analysis.findings);
    detail::add_hangs(analysis.ranks, ranks, *workers);
  }
  analysis.incidents = detail::find_incidents(profile, profile.data().folder, analysis.warnings);
  return analysis;
}

}  // namespace stepscope
