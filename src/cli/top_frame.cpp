#include "cli/top_frame.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "analysis/significance.h"
#include "tables/grid_builder.h"
#include "tables/lines.h"
#include "tables/table.h"

namespace stepscope::cli {
namespace {

using detail::GridBuilder;

double recent_step(const WorkerView& worker) {
  std::vector<double> times = worker.history.latest;
  return times.empty() ? 0 : detail::median_of(times);
}

std::string title(const std::string& folder, const JobView& job) {
  std::string text = printable(folder) + ": " + std::to_string(job.running - job.stalled) + " of " +
                     detail::counted(std::ssize(job.workers), "worker") + " running";
  if (job.stalled > 0) {
    text += ", " + std::to_string(job.stalled) + " stalled";
  }
  if (job.incidents > 0) {
    text += ", " + detail::counted(job.incidents, "incident");
  }
  return text + "\n\n";
}

/// Of many, those that have stopped and then the slowest.
std::string workers_text(std::vector<WorkerView> workers, std::size_t columns) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> footer;
  if (workers.size() > kMostShown) {
    std::ranges::stable_sort(workers, {}, [](const WorkerView& worker) {
      return std::pair(worker.state == "running", -recent_step(worker));
    });
    footer.push_back("and " + std::to_string(workers.size() - kMostShown) + " more");
  }
  const auto age = [](double seconds) { return detail::format_fixed(seconds, 0) + " s ago"; };
  const auto overhead = [](double share) { return detail::format_percent(share, 1); };
  return text_of(
      GridBuilder<WorkerView>(std::span(workers).first(std::min(workers.size(), kMostShown)))
          .text("Worker", &WorkerView::name)
          .count(
              "Rank", [](const WorkerView& worker) { return worker.profile.rank(); }, 2)
          .text("State", &WorkerView::state)
          .count("Steps", &WorkerView::steps_done)
          .time("Recent step", recent_step)
          .time(
              "p50", [](const WorkerView& worker) { return worker.history.p50; }, 4)
          .time(
              "p99", [](const WorkerView& worker) { return worker.history.p99; }, 1)
          .time(
              "Max", [](const WorkerView& worker) { return worker.history.max; }, 5)
          .figure(
              "Overhead",
              [](const WorkerView& worker) { return worker.profile.measured_overhead(); }, overhead,
              6)
          .figure("Updated", &WorkerView::age_seconds, age, 3)
          .finish(footer),
      columns);
}

std::string latest_steps_text(const WorkerView& worker, std::size_t columns) {
  constexpr auto kBars = std::to_array({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  constexpr std::size_t kRoomForWords = 36;
  const std::vector<double>& all = worker.history.latest;
  const auto times = std::span(all).last(std::min(all.size(), columns - kRoomForWords));
  const double longest = times.empty() ? 0 : std::ranges::max(times);
  if (longest <= 0) {
    return "";
  }
  std::string text = "Latest steps  ";
  for (const double time : times) {
    text += kBars.at(static_cast<std::size_t>(std::lround(time / longest * (kBars.size() - 1))));
  }
  return text + "  up to " + detail::format_time(longest) + "\n";
}

std::string phases_text(const std::vector<WorkerView>& workers, std::size_t columns) {
  constexpr std::size_t kMostShown = 6;
  std::map<std::string, double> means;
  double step_us = 0;
  for (const WorkerView& worker : workers) {
    for (const NamedTime& phase : worker.phases) {
      means[phase.name] += phase.time_us / static_cast<double>(workers.size());
      step_us += phase.time_us / static_cast<double>(workers.size());
    }
  }
  std::vector<NamedTime> phases;
  phases.reserve(means.size());
  for (const auto& [name, time_us] : means) {
    phases.push_back({.name = name, .time_us = time_us});
  }
  std::ranges::stable_sort(phases, std::greater{}, &NamedTime::time_us);
  phases.resize(std::min(phases.size(), kMostShown));
  return phases.empty() ? ""
                        : "\n" + text_of(GridBuilder<NamedTime>(phases)
                                             .text("Phase", &NamedTime::name)
                                             .time("Per step", &NamedTime::time_us)
                                             .share("Share", &NamedTime::time_us, step_us)
                                             .finish(),
                                         columns);
}

/// A table, or the slowest line alone.
std::string lines_text(const std::vector<WorkerView>& workers, std::size_t columns, bool has_room) {
  detail::SampleSets sets;
  for (const WorkerView& worker : workers) {
    std::ranges::copy(worker.profile.data().samples, std::back_inserter(sets));
  }
  const Lines lines = detail::find_lines(sets);
  if (lines.rows.empty()) {
    return "";
  }
  if (!has_room) {
    const std::string title = "Slowest line, sampled  ";
    return title +
           detail::shortened_at_start(printable(lines.rows.front().location.to_text()),
                                      columns - title.size()) +
           '\n';
  }
  detail::Grid grid = detail::lines_grid(
      lines.rows, {{.row_limit = 3}, detail::Listing::Format::text}, "Your lines, sampled");
  grid.footer.clear();
  return '\n' + text_of(std::move(grid), columns);
}

std::string operators_text(const std::vector<WorkerView>& workers, std::size_t columns,
                           std::size_t most_rows) {
  auto sum = std::make_shared<detail::ProfileData>();
  for (const WorkerView& worker : workers) {
    append(*sum, worker.profile.data());
  }
  const KeyAverages averages = Profile(sum).key_averages();
  std::vector<KeyAverage> rows(averages.begin(), averages.end());
  if (rows.empty()) {
    return sum->recorded_steps > 0 ? "\nThese steps have no recorded operators.\n"
                                   : "\nNo operator has been recorded yet.\n";
  }
  std::ranges::stable_sort(rows, std::greater{}, &KeyAverage::self_cpu_time_total);
  rows.resize(std::min(rows.size(), most_rows));
  const auto steps = static_cast<double>(std::max<std::int64_t>(sum->recorded_steps, 1));
  const bool has_steps = sum->recorded_steps > 0;
  const bool is_recent = std::ranges::all_of(workers, &WorkerView::is_from_ring);
  return "\n" +
         text_of(
             GridBuilder<KeyAverage>(rows)
                 .text("Operator", &KeyAverage::key)
                 .time(has_steps ? "Self CPU per step" : "Self CPU",
                       [&](const KeyAverage& row) { return row.self_cpu_time_total / steps; })
                 .share("Share", &KeyAverage::self_cpu_time_total, averages.self_cpu_time_total())
                 .number(
                     has_steps ? "Calls per step" : "Calls",
                     [&](const KeyAverage& row) { return static_cast<double>(row.count) / steps; },
                     1)
                 .finish({!has_steps
                              ? "No step has been recorded, so these are of the whole run."
                              : "Phases and operators are of " +
                                    std::string(is_recent ? "the last " : "") +
                                    detail::counted(sum->recorded_steps, "recorded step") + "."}),
             columns);
}

}  // namespace

std::string top_frame(const std::string& folder, const JobView& job, std::size_t columns,
                      std::size_t lines) {
  columns = std::max<std::size_t>(columns, detail::kNarrowestTable);
  std::string warnings;
  for (const std::string& warning : job.warnings) {
    warnings += detail::wrapped("Warning: " + printable(warning), columns);
  }
  if (job.workers.empty()) {
    return "Waiting for a run in " + printable(folder) + "\n" + warnings;
  }
  std::string headlines;
  for (const std::string& line : detail::headline_text(job.status)) {
    headlines += detail::wrapped(line, columns);
  }
  if (job.verdict) {
    headlines += detail::wrapped(job.verdict->id + ": " + job.verdict->message, columns) + '\n';
  }
  constexpr std::size_t kTallTerminal = 36;
  const std::string above =
      headlines + title(folder, job) + workers_text(job.workers, columns) +
      latest_steps_text(*std::ranges::max_element(job.workers, {}, recent_step), columns) +
      phases_text(job.workers, columns) + lines_text(job.workers, columns, lines >= kTallTerminal);
  constexpr std::size_t kLinesRoundRows = 6;
  constexpr std::size_t kFewestRows = 3;
  const auto used =
      static_cast<std::size_t>(std::ranges::count(above + warnings, '\n')) + kLinesRoundRows;
  return above + operators_text(job.workers, columns, std::max(lines, used + kFewestRows) - used) +
         warnings;
}

}  // namespace stepscope::cli
