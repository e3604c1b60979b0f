#include <stepscope/analysis.h>
#include <stepscope/diff.h>
#include <stepscope/report.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "analysis/steps/step_means.h"
#include "base/output_file.h"
#include "base/text.h"
#include "model/profile_data.h"
#include "report/page.h"
#include "report/rank_data.h"
#include "report/source_data.h"
#include "report/timeline_data.h"
#include "run_folder/incidents.h"

namespace stepscope {
namespace detail {
namespace {

// These keep a page under 10 MB.
constexpr std::size_t kMostEvents = 500'000;
constexpr std::size_t kMostRanksInFull = 8;
constexpr std::size_t kMostSteps = 300;
constexpr std::int64_t kMostRows = 500;

/// Indices, the stragglers first.
std::vector<std::size_t> ranks_in_full(const Analysis& analysis) {
  std::vector<std::size_t> indices(analysis.ranks.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_partition(indices, [&](std::size_t index) {
    return std::ranges::binary_search(analysis.stragglers, analysis.ranks[index].rank);
  });
  indices.resize(std::min(indices.size(), kMostRanksInFull));
  return indices;
}

void shorten(RankAnalysis& rank, std::set<std::string>& summarised) {
  if (const std::size_t group = (rank.steps.size() + kMostSteps - 1) / kMostSteps; group > 1) {
    std::vector<StepAnalysis> means;
    for (std::size_t first = 0; first < rank.steps.size(); first += group) {
      means.push_back(mean_of_steps(
          std::span(rank.steps).subspan(first, std::min(group, rank.steps.size() - first))));
    }
    rank.steps = std::move(means);
    summarised.insert("Each bar of the breakdown is the mean of " + std::to_string(group) +
                      " steps.");
  }
  if (std::max({std::ssize(rank.kernels), std::ssize(rank.layers), std::ssize(rank.ranges)}) >
      kMostRows) {
    summarised.insert("Lists of kernels, layers and ranges have their " +
                      std::to_string(kMostRows) + " slowest rows; stepscope analyze has all.");
  }
}

/// What the table of all ranks needs.
RankAnalysis outline_of(const RankAnalysis& rank) {
  return {.rank = rank.rank,
          .step_count = rank.step_count,
          .mean_step_us = rank.mean_step_us,
          .mean_phases = rank.mean_phases,
          .device = rank.device,
          .waited_us = rank.waited_us,
          .held_up_others_us = rank.held_up_others_us,
          .throughput = rank.throughput};
}

/// Only a run's own files say how it ended.
const char* made_from(const ProfileData& data) {
  if (data.run.source == Source::capture && data.folder.empty()) {
    return "profiler";
  }
  return data.run.source > Source::summary && data.status.state == RunState::finished ? "trace"
                                                                                      : "run";
}

std::string report_page(const Profile& profile, const ReportOptions& options) {
  Analysis analysis = analyze(profile);
  const std::vector<Profile> ranks = profile.ranks();
  const std::vector<std::size_t> in_full = ranks_in_full(analysis);
  std::map<std::string, std::string> payloads;
  std::set<std::string> summarised;
  Json details = Json::array();
  for (const std::size_t index : in_full) {
    RankAnalysis& rank = analysis.ranks[index];
    Json own = rank_data(ranks[index], rank, summarised);
    TimelineData timeline = timeline_data(ranks[index].data(), kMostEvents / in_full.size());
    own["source"] = source_data(ranks[index].data(), options.with_source);
    own["has_timeline"] = !timeline.json.empty();
    own["timeline_summarised"] = timeline.summarised;
    own["timeline_start"] = std::to_string(timeline.start_unix_ns);  // Too large for a double.
    // Totals are divided by these. Like the means, they leave out a last step that is a stub.
    const std::int64_t stubs = timeline.ends_in_stub ? 1 : 0;
    own["steps_in_totals"] = own["recorded_steps"].get<std::int64_t>() - stubs;
    own["steps_in_events"] = std::ssize(rank.steps) - stubs;
    payloads["timeline-" + std::to_string(rank.rank)] = std::move(timeline.json);
    details.push_back(std::move(own));
    shorten(rank, summarised);
  }
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (std::ranges::find(in_full, index) == in_full.end()) {
      analysis.ranks[index] = outline_of(analysis.ranks[index]);
      summarised.insert("All " + std::to_string(ranks.size()) + " ranks are compared, and " +
                        std::to_string(in_full.size()) +
                        " are shown in full, the stragglers first; --rank chooses another.");
    }
  }
  if (!options.incidents_from.empty()) {
    analysis.incidents = find_incidents(profile, options.incidents_from, analysis.warnings);
  }
  payloads["main"] =
      json_text({{"title", options.title.empty() ? "Profile" : options.title},
                 {"engine", profile.engine()},
                 {"made_from", made_from(profile.data())},
                 {"analysis", Json::parse(analysis.to_json({.row_limit = kMostRows}))},
                 {"details", std::move(details)},
                 {"summarised", summarised}});
  return build_page(payloads);
}

}  // namespace
}  // namespace detail

void Report::save(const std::filesystem::path& output) const {
  if (std::error_code missing; equivalent(input, output, missing)) {
    throw std::invalid_argument("stepscope: the report would replace its input, " +
                                printable(input.string()) + "; name another file");
  }
  detail::OutputFile file = detail::open_export(output, "report.html");
  file.write(html);
  file.commit();
}

Report make_report(const Profile& profile, const ReportOptions& options) {
  if (!options.incidents_from.empty() && !is_directory(options.incidents_from)) {
    throw std::invalid_argument("stepscope: incidents_from is " +
                                printable(options.incidents_from.string()) +
                                ", which is no folder");
  }
  return {.html = detail::report_page(profile, options), .run = profile.run_status()};
}

Report make_report(const std::filesystem::path& input, const ReportOptions& options,
                   const LoadOptions& loading) {
  LoadOptions lenient = loading;
  lenient.allows_empty = true;
  const Profile profile = load(input, lenient);
  ReportOptions completed = options;
  if (completed.title.empty()) {
    const std::filesystem::path whole = absolute(input).lexically_normal();
    completed.title = (whole.has_filename() ? whole : whole.parent_path()).filename();
  }
  Report made = make_report(profile, completed);
  made.input = input;
  return made;
}

void report(const Profile& profile, const std::filesystem::path& output,
            const ReportOptions& options) {
  make_report(profile, options).save(output);
}

RunStatus report(const std::filesystem::path& input, const std::filesystem::path& output,
                 const ReportOptions& options, const LoadOptions& loading) {
  const Report made = make_report(input, options, loading);
  made.save(output);
  return made.run;
}

std::string Diff::to_html(const ListingOptions& options) const {
  return detail::build_page({{"main", R"({"title": "Diff", "diff": )" + to_json(options) + "}"}});
}

}  // namespace stepscope
