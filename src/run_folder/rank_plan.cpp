#include "run_folder/rank_plan.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

namespace stepscope::detail {
namespace {

using Files = std::vector<RecordedFile>;
using Notices = std::vector<std::string>;

std::int64_t start_of(const RecordedFile& file) {
  return file.data.run.start_ns;
}

/// Copies, and an export beside the per-step traces, would count their steps twice.
void drop_repeats(Files& files, Notices& notices) {
  std::ranges::stable_sort(files, std::greater{}, [](const RecordedFile& file) {
    return std::pair(file.event_count, file.data.recorded_steps);
  });
  std::set<std::int64_t> seen;
  Files kept;
  for (RecordedFile& file : files) {
    const std::vector<std::int64_t> marks =
        file.step_starts_ns.empty() ? std::vector{start_of(file)} : file.step_starts_ns;
    if (std::ranges::any_of(marks, [&](std::int64_t mark) { return seen.contains(mark); })) {
      notices.push_back(file.path.string() + " is left out: it repeats events of another file");
    } else {
      seen.insert(marks.begin(), marks.end());
      kept.push_back(std::move(file));
    }
  }
  std::ranges::stable_sort(kept, {}, start_of);
  files = std::move(kept);
}

void add(ProcessFiles& process, RecordedFile file) {
  const bool is_first = process.summaries.empty() && process.traces.empty();
  process.start_ns = is_first ? start_of(file) : std::min(process.start_ns, start_of(file));
  process.end_ns = is_first ? file.end_ns : std::max(process.end_ns, file.end_ns);
  (file.is_summary() ? process.summaries : process.traces).push_back(std::move(file));
}

/// Containers reuse pids, and old traces have none. But torch makes one trace at a time, so two
/// that mostly overlap are of two processes. A cycle's device work may overlap the next a little.
bool can_follow(const RecordedFile& earlier, const RecordedFile& later) {
  const std::int64_t shared_ns = std::min(earlier.end_ns, later.end_ns) - start_of(later);
  const std::int64_t shorter_ns =
      std::min(earlier.end_ns - start_of(earlier), later.end_ns - start_of(later));
  return later.written_by_us || shared_ns <= shorter_ns / 2;
}

/// With the rank that each claims.
std::vector<std::pair<std::int64_t, ProcessFiles>> by_process(Files files, Notices& notices) {
  std::map<std::tuple<std::int64_t, std::string, std::int64_t>, std::array<Files, 2>> by_identity;
  for (RecordedFile& file : files) {
    const RunInfo& run = file.data.run;
    by_identity[{run.rank, run.host, run.pid}]
        .at(file.is_summary() ? 0 : 1)
        .push_back(std::move(file));
  }
  std::vector<std::pair<std::int64_t, ProcessFiles>> claims;
  for (auto& [identity, kinds] : by_identity) {
    std::vector<ProcessFiles> processes;
    for (Files& kind : kinds) {
      drop_repeats(kind, notices);
      for (RecordedFile& file : kind) {
        const auto own = std::ranges::find_if(processes, [&](const ProcessFiles& process) {
          return process.traces.empty() || can_follow(process.traces.back(), file);
        });
        add(own != processes.end() ? *own : processes.emplace_back(), std::move(file));
      }
    }
    for (ProcessFiles& process : processes) {
      claims.emplace_back(std::get<0>(identity), std::move(process));
    }
  }
  return claims;
}

/// A run has one summary, and never repeats a step's number.
std::size_t count_runs(const std::vector<ProcessFiles>& processes) {
  std::size_t runs = 0;
  for (const ProcessFiles& process : processes) {
    std::map<std::int64_t, std::size_t> uses;
    std::size_t most = std::max<std::size_t>(process.summaries.size(), 1);
    for (const RecordedFile& file : process.traces) {
      for (const std::int64_t number : file.step_numbers) {
        most = std::max(most, ++uses[number]);
      }
    }
    runs += most;
  }
  return runs;
}

const RecordedFile& first_file(const ProcessFiles& process) {
  return (process.summaries.empty() ? process.traces : process.summaries).front();
}

bool overlap(const ProcessFiles& left, const ProcessFiles& right) {
  return left.start_ns < right.end_ns && right.start_ns < left.end_ns;
}

}  // namespace

void drop_merged_beside_others(Files& files, Notices& notices) {
  if (std::ranges::all_of(files, &RecordedFile::is_merged)) {
    return;
  }
  std::erase_if(files, [&](const RecordedFile& file) {
    const std::string notice = file.path.string() + " is left out: it is a merge of other traces";
    if (file.is_merged && (notices.empty() || notices.back() != notice)) {
      notices.push_back(notice);
    }
    return file.is_merged;
  });
}

std::vector<RankFiles> plan_ranks(Files files, Notices& notices) {
  auto claims = by_process(std::move(files), notices);
  std::ranges::stable_sort(claims, {}, [](const auto& claim) {
    return std::pair(!first_file(claim.second).names_rank, first_file(claim.second).path);
  });

  std::map<std::int64_t, std::vector<ProcessFiles>> ranks;
  for (const std::int64_t rank : std::views::keys(claims)) {
    ranks[rank];
  }
  for (auto& [claimed, process] : claims) {
    std::int64_t rank = claimed;
    const ProcessFiles& own = process;
    if (std::ranges::any_of(ranks[rank], [&](const auto& other) { return overlap(own, other); })) {
      for (rank = 0; ranks.contains(rank);) {
        ++rank;
      }
      notices.push_back(first_file(process).path.filename().string() + " is shown as rank " +
                        std::to_string(rank) + ": another process ran as rank " +
                        std::to_string(claimed) + " at the same time");
    }
    ranks[rank].push_back(std::move(process));
  }

  std::vector<RankFiles> plan;
  for (auto& [rank, processes] : ranks) {
    std::ranges::stable_sort(processes, {}, &ProcessFiles::start_ns);
    if (const std::size_t runs = count_runs(processes); runs > 1) {
      notices.push_back("rank " + std::to_string(rank) + " joins " + std::to_string(runs) +
                        " runs made at different times");
    }
    plan.push_back({.rank = rank, .processes = std::move(processes)});
  }
  return plan;
}

}  // namespace stepscope::detail
