#include <stepscope/analysis.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "analysis/findings/findings.h"
#include "analysis/render/memory_text.h"
#include "analysis/render/usage_grids.h"
#include "analysis/render/whole_run_text.h"
#include "analysis/steps/step_means.h"
#include "model/step_totals.h"
#include "tables/grid_builder.h"
#include "tables/layer_output.h"
#include "tables/lines.h"
#include "tables/listing.h"
#include "tables/table.h"

namespace stepscope {
namespace detail {
namespace {

class AnalysisText {
 public:
  explicit AnalysisText(const Listing& listing) : listing_(listing) {}

  std::string print(const Analysis& analysis) {
    for (const std::string& line : headline_text(analysis.run)) {
      text_ += wrapped(line, listing_.width);
    }
    text_ += text_.empty() ? "" : "\n";
    text_ += findings_text(analysis.findings, analysis.language, listing_.width);
    print_incidents(analysis);
    if (analysis.ranks.size() > 1) {
      print_ranks(analysis);
      print_spread(analysis.spread);
    }
    print_collectives(analysis.collectives);
    const auto straggler =
        std::ranges::find_first_of(analysis.ranks, analysis.stragglers, {}, &RankAnalysis::rank);
    if (!analysis.ranks.empty()) {
      print_rank(straggler != analysis.ranks.end() ? *straggler : analysis.ranks.front());
    }
    for (const std::string& note : analysis.notes) {
      text_ += wrapped("Note: " + printable(note), listing_.width);
    }
    for (const std::string& line : warning_text(analysis.warnings, analysis.run.headlines)) {
      text_ += wrapped(line, listing_.width);
    }
    return std::move(text_);
  }

 private:
  void section(const std::string& title, Grid grid) {
    if (grid.row_count() > 1) {
      text_ += wrapped(title, listing_.width) + text_of(std::move(grid), listing_.width) + '\n';
    }
  }

  void print_incidents(const Analysis& analysis) {
    if (analysis.incidents.empty()) {
      return;
    }
    text_ += "Incidents\n";
    for (const SavedIncident& incident : listing_.first(analysis.incidents)) {
      text_ += wrapped(
          (analysis.ranks.size() > 1 ? "Rank " + std::to_string(incident.rank) + ": " : "") +
              printable(incident.reason + (incident.file.empty() ? "" : " See " + incident.file)),
          listing_.width);
    }
    for (const std::string& line : listing_.omission(analysis.incidents.size())) {
      text_ += wrapped(line, listing_.width);
    }
    text_ += '\n';
  }

  void print_shares(const std::string& title, std::vector<NamedTime> parts, double whole_us,
                    std::vector<std::string> footer = {}) {
    std::erase_if(parts, [](const NamedTime& part) { return part.time_us == 0; });
    section(title, GridBuilder<NamedTime>(parts)
                       .text("Part", &NamedTime::name)
                       .time("Time", &NamedTime::time_us)
                       .share("Share", &NamedTime::time_us, whole_us)
                       .finish(std::move(footer)));
  }

  void print_ranks(const Analysis& analysis) {
    using Row = RankAnalysis;
    const auto part = [](double StepParts::* field) {
      return [field](const Row& rank) {
        return rank.mean_step_us ? std::optional((*rank.mean_step_us).*field) : std::nullopt;
      };
    };
    const auto host_step = [](const Row& rank) -> std::optional<double> {
      return rank.mean_step_us ? rank.mean_step_us->total : total_us(rank.mean_phases);
    };
    std::vector<std::string> footer{analysis.stragglers.empty()
                                        ? "Stragglers: none found"
                                        : "Stragglers: " + describe_ranks(analysis.stragglers)};
    const std::vector<Row> shown = ranks_to_show(analysis.ranks);
    if (shown.size() < analysis.ranks.size()) {
      footer.push_back("Shown: the " + std::to_string(shown.size()) + " of " +
                       std::to_string(analysis.ranks.size()) +
                       " ranks that waited least; the JSON has all");
    }
    section("Ranks, per step", GridBuilder<Row>(shown)
                                   .count("Rank", &Row::rank)
                                   .count("Steps", &Row::step_count, 3)
                                   .time("Step", host_step)
                                   .time("Kernels", part(&StepParts::kernel), 2)
                                   .time("Communication", part(&StepParts::communication), 1)
                                   .time("Data", part(&StepParts::data_loader), 4)
                                   .time("Operators", part(&StepParts::cpu_exec), 4)
                                   .time("Waited", &Row::waited_us, 1)
                                   .time("Held others", &Row::held_up_others_us)
                                   .finish(std::move(footer)));
  }

  static std::vector<RankAnalysis> ranks_to_show(std::vector<RankAnalysis> ranks) {
    constexpr std::size_t kMost = 32;
    std::ranges::stable_sort(
        ranks, {}, [](const RankAnalysis& rank) { return rank.waited_us.value_or(HUGE_VAL); });
    ranks.resize(std::min(ranks.size(), kMost));
    std::ranges::sort(ranks, {}, &RankAnalysis::rank);
    return ranks;
  }

  void print_spread(const std::vector<RankSpread>& rows) {
    using Row = RankSpread;
    section("Spread between ranks, per step", GridBuilder<Row>(rows)
                                                  .text("Name", &Row::name)
                                                  .text("Kind", &Row::kind, 2)
                                                  .time("Least", &Row::min_us)
                                                  .count("On rank", &Row::min_rank, 1)
                                                  .time("Median", &Row::median_us, 3)
                                                  .time("Most", &Row::max_us)
                                                  .count("On rank", &Row::max_rank)
                                                  .finish());
  }

  void print_collectives(const std::vector<CollectiveAnalysis>& rows) {
    using Row = CollectiveAnalysis;
    section("Collectives, mean of each", GridBuilder(listing_.first(rows))
                                             .text("Name", &Row::name)
                                             .text("Group", &Row::group, 3)
                                             .figure("Size", &Row::bytes, format_bytes)
                                             .count("Count", &Row::count, 1)
                                             .time("Latency", &Row::latency_us)
                                             .time("Transfer", &Row::transfer_us, 2)
                                             .time("Wait", &Row::wait_us, 1)
                                             .number("GB/s", &Row::bandwidth_gb_s, 1)
                                             .finish(listing_.omission(rows.size())));
  }

  void print_step_parts(const RankAnalysis& rank) {
    const std::string title =
        "Rank " + std::to_string(rank.rank) + ": " + counted(rank.step_count, "step");
    if (!rank.mean_step_us) {
      text_ += title + '\n';
      return;
    }
    std::vector<NamedTime> parts;
    parts.reserve(kStepParts.size());
    for (const auto& [name, part] : kStepParts) {
      parts.push_back({.name = name, .time_us = (*rank.mean_step_us).*part});
    }
    print_shares(title + (rank.step_count > 0 ? ", mean of each" : ", the whole run"), parts,
                 rank.mean_step_us->total);
  }

  void print_phases(const RankAnalysis& rank) {
    std::vector<std::string> footer = listing_.omission(rank.mean_phases.size());
    if (rank.loader_workers_us > 0) {
      footer.push_back("Loader workers, in no part: " + format_time(rank.loader_workers_us));
    }
    if (rank.checkpoints.count > 0) {
      footer.emplace_back("Checkpoints between steps are shared out over the steps");
    }
    const auto phases = listing_.first(rank.mean_phases);
    print_shares("Phases on the host, per step", {phases.begin(), phases.end()},
                 total_us(rank.mean_phases), footer);
  }

  void print_rank(const RankAnalysis& rank) {
    print_step_parts(rank);
    for (const std::string& line : whole_run_lines(rank)) {
      text_ += wrapped(line, listing_.width);
    }
    text_ += rank.step_times ? "\n" : "";
    print_phases(rank);
    section(std::ranges::any_of(rank.lines, &LineRow::samples) ? "Your lines, sampled in all steps"
                                                               : "Your lines, over all steps",
            lines_grid(rank.lines, listing_));
    section("Layers, over all steps", layer_grid(rank.layers, false, listing_));
    section("Ranges, over all steps", layer_grid(rank.ranges, true, listing_));
    for (const MemoryAnalysis& memory : rank.memory) {
      text_ += memory_text(memory, listing_);
    }
    if (rank.work) {
      section("FLOPs, over all steps", work_grid(*rank.work, listing_));
    }
    if (rank.critical_path) {
      print_critical_path(*rank.critical_path, std::ssize(rank.steps) < rank.step_count);
    }
    if (rank.device) {
      print_device(*rank.device);
      print_streams(rank.streams);
      print_kernels(rank.kernels);
      print_launches(rank.launches);
      print_copies(rank.copies);
      print_sequences(rank.sequences);
    }
  }

  void print_critical_path(const CriticalPath& path, bool lacks_steps) {
    print_shares(
        lacks_steps ? "Critical path, over the traced steps" : "Critical path, over all steps",
        {{"host", path.host_us},
         {"data loading", path.data_loading_us},
         {"compute", path.compute_us},
         {"communication", path.communication_us},
         {"launch delay", path.launch_delay_us},
         {"gaps between kernels", path.kernel_gaps_us},
         {"total", path.total_us}},
        path.total_us);
    const auto longest = listing_.first(path.contributors);
    print_shares("Longest on the critical path", {longest.begin(), longest.end()}, path.total_us,
                 listing_.omission(path.contributors.size()));
  }

  void print_device(const DeviceAnalysis& device) {
    print_shares("Device, over the whole trace",
                 {{"compute", device.compute_us},
                  {"communication", device.communication_us},
                  {"both at once", device.overlap_us},
                  {"idle", device.idle_us},
                  {"span", device.span_us}},
                 device.span_us,
                 {counted(device.kernels, "kernel") + "; by their names, " +
                  format_percent(device.tensor_core_share, 1) + " of compute is on Tensor Cores"});
  }

  void print_streams(const std::vector<StreamAnalysis>& rows) {
    using Row = StreamAnalysis;
    section("Streams: idle gaps and queue length",
            GridBuilder<Row>(rows)
                .count("Device", &Row::device, 2)
                .count("Stream", &Row::stream)
                .time("Busy", &Row::busy_us, 1)
                .time("Host wait", &Row::host_wait_us)
                .time("Kernel wait", &Row::kernel_wait_us, 1)
                .time("Other idle", &Row::other_idle_us, 1)
                .count("Max queue", &Row::max_queue_length, 2)
                .number("Mean queue", &Row::mean_queue_length, 4)
                .time("Queue full", &Row::queue_full_us, 3)
                .finish());
  }

  void print_kernels(const std::vector<KernelAnalysis>& rows) {
    using Row = KernelAnalysis;
    section("Kernels",
            GridBuilder(listing_.first(rows))
                .text("Name", &Row::name)
                .count("Calls", &Row::calls)
                .time("Total", &Row::total_us)
                .time("Mean", &Row::mean_us, 2)
                .time("Min", &Row::min_us, 6)
                .time("Max", &Row::max_us, 6)
                .share("Occupancy", &Row::occupancy_percent, 100, 3)
                .number("Blocks/SM", &Row::blocks_per_sm, 5)
                .text(
                    "Tensor Cores",
                    [](const Row& row) { return row.uses_tensor_cores ? "yes" : "no"; }, 4)
                .text("Operator", &Row::op, 1)
                .finish(listing_.omission(rows.size())));
  }

  void print_launches(const std::vector<LaunchAnalysis>& rows) {
    using Row = LaunchAnalysis;
    const auto mean_delay = [](const Row& row) {
      return row.delay_us / static_cast<double>(row.calls);
    };
    section("Launches", GridBuilder(listing_.first(rows))
                            .text("Call", &Row::name)
                            .count("Calls", &Row::calls)
                            .time("Host", &Row::host_us)
                            .time("Device", &Row::device_us, 1)
                            .time("Mean delay", mean_delay, 1)
                            .count("Work < call", &Row::shorter_than_launch, 2)
                            .count("Call > 50us", &Row::slow_calls, 3)
                            .count("Delay > 100us", &Row::long_delays, 4)
                            .finish(listing_.omission(rows.size())));
  }

  void print_copies(const std::vector<CopyAnalysis>& rows) {
    using Row = CopyAnalysis;
    section("Copies and fills", GridBuilder(listing_.first(rows))
                                    .text("Direction", &Row::direction)
                                    .count("Calls", &Row::calls, 2)
                                    .time("Time", &Row::time_us)
                                    .figure("Size", &Row::bytes, format_bytes, 1)
                                    .number("GB/s", &Row::bandwidth_gb_s)
                                    .finish(listing_.omission(rows.size())));
  }

  void print_sequences(const std::vector<SequenceAnalysis>& rows) {
    using Row = SequenceAnalysis;
    section("Kernel sequences",
            GridBuilder(listing_.first(rows))
                .text("Operator", &Row::op)
                .count("Count", &Row::count)
                .time("Device", &Row::device_us)
                .time("Host", &Row::host_us, 2)
                .count(
                    "Length", [](const Row& row) { return std::ssize(row.kernels); }, 1)
                .text(
                    "Kernels", [](const Row& row) { return format_item(row.kernels); }, 3)
                .finish(listing_.omission(rows.size())));
  }

  Listing listing_;
  std::string text_;
};

}  // namespace
}  // namespace detail

std::string Analysis::to_text(const ListingOptions& options) const {
  return detail::AnalysisText({options, detail::Listing::Format::text}).print(*this);
}

}  // namespace stepscope
