#include "cli/run_ending.h"

#include <stepscope/analysis.h>
#include <stepscope/incident.h>

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>
#include <utility>

#include "accounting/completed_phases.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/places.h"
#include "analysis/render/memory_text.h"
#include "analysis/render/whole_run_text.h"
#include "analysis/steps/step_means.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "model/roles.h"
#include "tables/grid.h"
#include "tables/table.h"

namespace stepscope::cli {
namespace {

using detail::spoken_share;
using detail::spoken_us;

/// How much of each list is shown.
struct Room {
  std::size_t findings;
  std::size_t lines;
  std::size_t operators;
  std::size_t warnings;
  bool is_brief = false;  ///< No layers, and one line for throughput and memory.
};

constexpr std::array<Room, 9> kRooms{{{4, 5, 10, 4},
                                      {4, 3, 8, 4},
                                      {3, 3, 5, 3},
                                      {2, 3, 5, 2},
                                      {2, 1, 3, 1},
                                      {1, 1, 3, 1},
                                      {1, 1, 1, 1},
                                      {1, 1, 1, 1, true},
                                      {1, 1, 0, 1, true}}};

std::string brief_peak(const RankAnalysis& rank) {
  return rank.memory.empty() || !rank.throughput
             ? ""
             : ". Peak memory " + detail::format_bytes(rank.memory.back().peak_bytes);
}

class EndingText {
 public:
  EndingText(const Profile& profile, const EndingOptions& options)
      : options_(&options),
        ranks_(profile.ranks()),
        analysis_(analyze(profile)),
        lines_(profile.lines()),
        averages_(profile.key_averages()),
        footer_(detail::make_footer(profile.data(), {}, !averages_.empty())),
        has_requests_(profile.data().run.has_requests) {}

  std::string print(Room room) {
    text_.clear();
    for (const std::string& headline : detail::headline_text(analysis_.run)) {
      add(headline);
    }
    add_steps(room.is_brief);
    for (const MemoryAnalysis& memory : rank().memory) {
      add(room.is_brief ? "" : detail::peak_memory_line(memory));
    }
    add_findings(room.findings);
    add_incidents();
    add_lines(room.lines);
    if (options_->table) {
      text_ += '\n' + *options_->table;
    } else {
      add_operators(room.operators);
      add_warnings(room.warnings);
    }
    if (options_->folder) {
      const std::string folder = shell_word(*options_->folder);
      text_ += "\nThe whole report: stepscope report " + folder + " -o report.html --open\n";
    }
    return text_;
  }

 private:
  void add(const std::string& line) {
    text_ += line.empty() ? "" : detail::wrapped(line, options_->columns);
  }

  /// The name comes last, so that the figures line up without a table's rules.
  void add_row(double time_us, const std::string& share, const std::string& name) {
    const auto padded = [](const std::string& text, std::size_t width) {
      return std::string(width - std::min(width, text.size()), ' ') + text;
    };
    const std::string figures = padded(spoken_us(time_us), 10) + padded(share, 6) + "  ";
    text_ += figures + detail::shortened_at_start(name, options_->columns - figures.size()) + '\n';
  }

  [[nodiscard]] const RankAnalysis& rank() const {
    const auto straggler =
        std::ranges::find_first_of(analysis_.ranks, analysis_.stragglers, {}, &RankAnalysis::rank);
    return straggler != analysis_.ranks.end() ? *straggler : analysis_.ranks.front();
  }

  void add_steps(bool is_brief) {
    const RankAnalysis& own = rank();
    if (!own.step_times) {
      add("No steps were found, so this covers the whole run.");
      add_layers(own.layers);
      return;
    }
    add("A step is " + printable(own.step_rule) + '.' +
        (analysis_.ranks.size() > 1 ? " The times are rank " + std::to_string(own.rank) + "'s."
                                    : ""));
    add(detail::step_time_line(own, has_requests_ ? "Latency" : "Step time"));
    add(is_brief ? detail::brief_throughput_line(own) + brief_peak(own)
                 : detail::throughput_line(own));
    std::vector<std::string> parts;
    for (const SlowStep& step : own.slowest_steps | std::views::take(has_requests_ ? 3 : 0)) {
      parts.push_back(spoken_us(step.time_us) + " (step " + std::to_string(step.step) + ")");
    }
    add(parts.empty() ? "" : "Slowest requests: " + detail::listed(parts));
    add_phases(ranks_[static_cast<std::size_t>(&own - analysis_.ranks.data())].data());
    if (!is_brief) {
      add_layers(own.layers);
    }
    add(detail::other_times_line(own));
  }

  /// What is in no step's time is left out.
  void add_phases(const detail::ProfileData& data) {
    std::vector<NamedTime> phases = detail::mean_phases(detail::with_sampled_loading(
        has_faster_steps(data) ? phases_of_all_steps(data) : data.totals.phases, data.samples));
    std::erase_if(phases,
                  [](const NamedTime& phase) { return phase.name == detail::kValidationName; });
    const double step_us = detail::total_us(phases);
    std::vector<std::string> parts;
    parts.reserve(phases.size());
    for (const NamedTime& phase : phases) {
      parts.push_back(
          (phase.name == detail::kRemainderName ? "unexplained remainder" : printable(phase.name)) +
          ' ' + spoken_us(phase.time_us) + " (" + spoken_share(phase.time_us, step_us) + ")");
    }
    add(parts.empty() ? "" : "In a step: " + detail::listed(parts));
  }

  /// Only those with none under them, since a parent's time is its children's.
  void add_layers(const std::vector<LayerRow>& layers) {
    double whole_us = 0;
    std::vector<NamedTime> leaves;
    for (std::size_t index = 0; index < layers.size(); ++index) {
      const LayerRow& row = layers[index];
      const double time_us = row.host_us();
      whole_us += row.depth == 0 ? time_us : 0;
      if ((index + 1 == layers.size() || layers[index + 1].depth <= row.depth) &&
          !row.name.starts_with(detail::kUnassignedName)) {
        leaves.push_back({.name = row.name, .time_us = time_us});
      }
    }
    std::ranges::stable_sort(leaves, std::greater{}, &NamedTime::time_us);
    std::vector<std::string> parts;
    for (const NamedTime& leaf : leaves | std::views::take(3)) {
      parts.push_back(detail::shortened_at_start(printable(leaf.name), 40) + " (" +
                      spoken_share(leaf.time_us, whole_us) + ")");
    }
    add(parts.empty() ? "" : "Layers, by share of operator time: " + detail::listed(parts));
  }

  void add_findings(std::size_t most) {
    std::vector<Finding> shown = analysis_.findings;
    shown.resize(std::min(shown.size(), most));
    std::string text = detail::findings_text(shown, analysis_.language, options_->columns);
    for (std::size_t gap = 0; (gap = text.find("\n\n", gap)) != std::string::npos;) {
      text.erase(gap, 1);
    }
    text_ += text.empty() ? "" : '\n' + text;
    std::vector<std::string> others;
    for (const Finding& finding : analysis_.findings | std::views::drop(shown.size())) {
      others.push_back(finding.id +
                       (finding.location ? " at " + printable(finding.location->to_text()) : ""));
    }
    add(others.empty() ? "" : "Also, in the report: " + detail::listed(others));
  }

  void add_incidents() {
    std::vector<const SavedIncident*> slow;
    for (const SavedIncident& incident : analysis_.incidents) {
      if (incident.kind == name_of(IncidentKind::slow_step)) {
        slow.push_back(&incident);
      }
    }
    const auto incidents = std::views::reverse(analysis_.incidents);
    if (const auto last = std::ranges::find(incidents, name_of(IncidentKind::out_of_memory),
                                            &SavedIncident::kind);
        last != incidents.end()) {
      text_ += '\n';
      add((analysis_.ranks.size() > 1 ? "Rank " + std::to_string(last->rank) + ": " : "") +
          printable(last->reason));
    }
    if (!slow.empty()) {
      const std::optional<Location>& line = slow.back()->location;
      add("Slow steps saved as incidents: " + std::to_string(slow.size()) + ". The last is step " +
          std::to_string(slow.back()->step) +
          (line ? ", held up at " + detail::spoken_place(*line) : "") + '.');
    }
  }

  void add_lines(std::size_t most) {
    double whole_us = 0;
    for (const LineRow& row : lines_.rows) {
      whole_us += row.time_us;
    }
    text_ += lines_.rows.empty() ? "" : "\nYour slowest lines, sampled\n";
    for (const LineRow& row : lines_.rows | std::views::take(most)) {
      add_row(row.time_us, spoken_share(row.time_us, whole_us),
              detail::spoken_place(row.location) +
                  (row.callee.empty() ? "" : ", calling " + shortened(printable(row.callee), 30)));
    }
    for (const std::string& note : lines_.notes | std::views::take(most > 1 ? 1 : 0)) {
      add(printable(note));
    }
  }

  void add_operators(std::size_t most) {
    std::vector<KeyAverage> rows(averages_.begin(), averages_.end());
    const bool on_device = averages_.self_device_time_total() > 0;
    const auto time =
        on_device ? &KeyAverage::self_device_time_total : &KeyAverage::self_cpu_time_total;
    // Kernels are in their operators' rows. Those of a graph or of the user's own have a range's.
    std::erase_if(rows, [&](const KeyAverage& row) {
      return on_device ? row.on_device || row.*time == 0 : row.is_user_annotation;
    });
    std::ranges::stable_sort(rows, std::greater{}, time);
    const auto steps = static_cast<double>(std::max<std::int64_t>(footer_.recorded_steps, 1));
    if (most > 0) {
      text_ +=
          on_device ? "\nTop operators, by their kernels' time" : "\nTop operators, by self time";
      if (footer_.recorded_steps > 0) {
        text_ += footer_.recorded_steps < footer_.steps ? " in a recorded step" : " in a step";
      }
      text_ += '\n';
    }
    for (const KeyAverage& row : rows | std::views::take(most)) {
      add_row(row.*time / steps,
              spoken_share(row.*time, on_device ? averages_.self_device_time_total()
                                                : averages_.self_cpu_time_total()),
              printable(row.key) + " (" + detail::counted(row.count, "call") + " in all)");
    }
    std::string cover = footer_.steps > 0 ? detail::recorded_steps_text(footer_) : "";
    if (footer_.measured_overhead && footer_.has_settled_cost) {
      cover += (cover.empty() ? "" : ". ") + detail::measured_cost_text(footer_);
    }
    add(cover);
  }

  void add_warnings(std::size_t most) {
    const std::vector<std::string> warnings =
        detail::warning_text(footer_.warnings, analysis_.run.headlines);
    for (const std::string& warning : warnings | std::views::take(most)) {
      add(warning);
    }
    if (warnings.size() > most) {
      add("The report has " +
          detail::counted(std::ssize(warnings) - static_cast<std::int64_t>(most), "more warning") +
          '.');
    }
  }

  const EndingOptions* options_;
  std::vector<Profile> ranks_;
  Analysis analysis_;
  Lines lines_;
  KeyAverages averages_;
  detail::Footer footer_;
  bool has_requests_;
  std::string text_;
};

}  // namespace

std::string run_ending(const Profile& profile, const EndingOptions& options) {
  EndingText ending(profile, options);
  std::string text;
  for (const Room room : kRooms) {
    text = ending.print(room);
    if (options.table || std::cmp_less_equal(std::ranges::count(text, '\n'), options.rows)) {
      break;
    }
  }
  return text;
}

}  // namespace stepscope::cli
