#include "run_folder/profile_assembly.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "accounting/replay.h"
#include "accounting/traced_stacks.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/json/refusal.h"
#include "model/host_times.h"
#include "run_folder/rank_plan.h"

namespace stepscope::detail {
namespace {

constexpr const char* kThinnedWithoutSummary =
    "these traces are thinned to the first steps, the slowest and a sample, so their totals and "
    "means are not the run's; read the run folder, whose summary has every step";

/// Empties `parts`, of which there must be one or more.
ProfileData joined(std::vector<ProfileData> parts) {
  auto storage = std::make_shared<std::vector<std::shared_ptr<const void>>>();
  ProfileData sum = std::move(parts.front());
  storage->push_back(std::move(sum.key_storage));
  for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
    append(sum, *part);
    if (part->key_storage != storage->back()) {
      storage->push_back(part->key_storage);
    }
    *part = {};
  }
  sort_device_work(sum.device);
  sum.key_storage = std::move(storage);
  return sum;
}

/// Totals come from summaries where there are any, since traces may be sampled, capped or deleted.
ProfileData assemble_process(ProcessFiles& process) {
  if (process.traces.empty()) {
    return join_files(process.summaries);
  }
  ProfileData events = join_files(process.traces);
  if (process.summaries.empty()) {
    account_for_events(events);
    events.samples = stacks_of(events);
    if (events.run.source == Source::torch_trace && has_only_host_times(events)) {
      move_work_off_host(events);
    }
    if (events.is_thinned) {
      events.notices.emplace_back(kThinnedWithoutSummary);
      events.unfit.emplace_back(kThinnedWithoutSummary);
    }
    return events;
  }
  if (RecordedFile& summary = process.summaries.front();
      summary.is_overtaken && process.summaries.size() == 1) {
    account_for_events(events);
    summary.data.entries.clear();
    if (summary.data.run.has_memory) {  // Otherwise the traces have none.
      summary.data.memory.clear();
    }
    for (MemoryUse& use : summary.data.memory) {
      use.covered_steps = use.covered_steps.value_or(summary.data.steps);
    }
    summary.data.totals = {};
    summary.data.has_only_phase_totals = false;
  }
  events.steps = events.recorded_steps = 0;
  events.samples.clear();
  events.losses = {.damaged_events = events.losses.damaged_events};
  std::vector<ProfileData> parts;
  parts.push_back(join_files(process.summaries));
  parts.push_back(std::move(events));
  return joined(std::move(parts));
}

ProfileData assemble_rank(RankFiles& files) {
  std::vector<ProfileData> parts;
  parts.reserve(files.processes.size());
  for (ProcessFiles& process : files.processes) {
    parts.push_back(assemble_process(process));
  }
  ProfileData data = joined(std::move(parts));
  data.run.rank = files.rank;
  return data;
}

/// Threads of one name share their entries, since a copy of each rank's would double the memory.
std::vector<StatisticsEntry> entries_by_thread_name(const std::vector<Profile>& ranks) {
  std::vector<StatisticsEntry> entries;
  std::map<std::string, std::shared_ptr<const ThreadInfo>> threads;
  std::map<std::pair<const Key*, const ThreadInfo*>, std::size_t> places;
  for (const Profile& rank : ranks) {
    for (const StatisticsEntry& entry : rank.data().entries) {
      const auto& thread = threads.try_emplace(entry.thread->name, entry.thread).first->second;
      const auto [place, is_new] = places.try_emplace({entry.key, thread.get()}, entries.size());
      StatisticsEntry& sum =
          is_new ? entries.emplace_back(StatisticsEntry{.key = entry.key, .thread = thread})
                 : entries[place->second];
      add_figures(sum, entry);
    }
  }
  return entries;
}

ProfileData sum_of(std::vector<ProfileData> ranks) {
  constexpr std::size_t kMostWithOwnThreads = 64;
  const bool is_large = ranks.size() > kMostWithOwnThreads;
  ProfileData sum;
  std::vector<Profile> profiles;
  for (ProfileData& rank : ranks) {
    Segments segments = std::move(rank.segments);
    DeviceActivity device = std::move(rank.device);
    std::vector<StatisticsEntry> entries;
    if (is_large) {
      entries.swap(rank.entries);
    }
    if (profiles.empty()) {
      sum = rank;
    } else {
      append(sum, rank);
    }
    if (is_large) {
      entries.swap(rank.entries);
    }
    rank.segments = std::move(segments);
    rank.device = std::move(device);
    profiles.emplace_back(std::make_shared<const ProfileData>(std::move(rank)));
  }
  if (is_large) {
    sum.entries = entries_by_thread_name(profiles);
  }
  sum.key_storage = std::make_shared<std::vector<Profile>>(profiles);
  sum.ranks = std::move(profiles);
  return sum;
}

/// A fault that every file has would bury the table.
void limit_notices(std::vector<std::string>& notices) {
  constexpr std::size_t kMost = 30;
  if (const std::size_t count = notices.size(); count > kMost) {
    notices.resize(kMost);
    notices.push_back("and " + std::to_string(count - kMost) +
                      " more; read a file alone to see its own");
  }
}

void apply_flop_options(RunInfo& run, const LoadOptions& options) {
  bool asked = options.with_flops;
  for (const auto rate : {&Peak::flops_per_second, &Peak::bytes_per_second}) {
    if (options.peak.*rate > 0) {
      run.peak.*rate = options.peak.*rate;
      asked = true;
    }
  }
  const bool can_count = run.counts_flops || (run.source == Source::torch_trace && run.has_shapes);
  if (asked && !run.has_flops && !can_count) {
    throw Refusal(std::string("it has no FLOPs; profile with ") +
                  (run.source == Source::torch_trace ? "record_shapes" : "with_flops") + " on");
  }
  run.has_flops = run.has_flops || asked;
}

void note_missing_ranks(const std::vector<ProfileData>& ranks, std::vector<std::string>& notices) {
  constexpr std::int64_t kLargestJob = 1 << 20;
  std::set<std::int64_t> present;
  std::int64_t world_size = 0;
  for (const ProfileData& rank : ranks) {
    present.insert(rank.run.rank);
    world_size = std::max(world_size, std::min(rank.run.world_size, kLargestJob));
  }
  std::vector<std::int64_t> missing;
  std::ranges::set_difference(std::views::iota(std::int64_t{0}, world_size), present,
                              std::back_inserter(missing));
  if (ranks.size() > 1 && !missing.empty()) {
    notices.insert(notices.begin(), "the job has " + counted(world_size, "rank") +
                                        ", and there is nothing from " + describe_ranks(missing));
  }
}

/// For a run of which only flight recorders have left anything.
ProfileData empty_profile(const WorkerStatuses& workers) {
  ProfileData data{.run = workers.empty() ? RunInfo{.engine = "native"} : workers.front().run,
                   .why_empty = "the run left no summary, only a flight recorder's files"};
  data.run.source = Source::summary;
  data.run.has_events = true;
  for (const WorkerStatus& worker : workers) {
    data.run.start_ns = std::min(data.run.start_ns, worker.run.start_ns);
  }
  return data;
}

void keep_only(std::vector<RankFiles>& plan, std::int64_t rank) {
  std::vector<std::int64_t> present(plan.size());
  std::ranges::transform(plan, present.begin(), &RankFiles::rank);
  std::erase_if(plan, [&](const RankFiles& files) { return files.rank != rank; });
  if (plan.empty()) {
    throw Refusal("it has no rank " + std::to_string(rank) + ", only " + describe_ranks(present));
  }
}

}  // namespace

ProfileData join_files(std::vector<RecordedFile>& files) {
  std::vector<ProfileData> parts;
  Losses latest;
  for (RecordedFile& file : files) {
    // A trace gives these two for the whole run so far.
    for (const auto count : {&Losses::unwritten_traces, &Losses::deleted_traces}) {
      if (!file.is_summary()) {
        const std::int64_t so_far = std::max(file.data.losses.*count, latest.*count);
        file.data.losses.*count = so_far - std::exchange(latest.*count, so_far);
      }
    }
    parts.push_back(std::move(file.data));
  }
  return joined(std::move(parts));
}

Profile assemble_profile(InputFiles input, const LoadOptions& options) {
  std::vector<RankFiles> plan = plan_ranks(std::move(input.files), input.notices);
  if (options.rank && !plan.empty()) {
    keep_only(plan, *options.rank);
  }
  std::vector<ProfileData> ranks(plan.size());
  run_in_parallel(plan.size(), [&](std::size_t index, std::size_t /*worker*/) {
    ranks[index] = assemble_rank(plan[index]);
    apply_flop_options(ranks[index].run, options);
    if (options.python_frames_as_rows && ranks[index].run.source == Source::summary) {
      throw Refusal("a summary has no Python frames to make rows of; give the run's traces");
    }
  });
  if (ranks.empty()) {
    ranks.push_back(empty_profile(input.workers));
  }
  note_missing_ranks(ranks, input.notices);
  ProfileData data = ranks.size() == 1 ? std::move(ranks.front()) : sum_of(std::move(ranks));
  limit_notices(data.notices);
  limit_notices(input.notices);
  data.notices.insert(data.notices.end(), input.notices.begin(), input.notices.end());
  data.status = std::move(input.status);
  data.next_run_ns = input.next_run_ns;
  data.folder = std::move(input.folder);
  if (data.status.number) {  // Ranks of different runs never waited for one another.
    data.workers = std::make_shared<const WorkerStatuses>(std::move(input.workers));
  }
  add_new(data.unfit, input.unfit);
  return Profile(std::make_shared<const ProfileData>(std::move(data)));
}

}  // namespace stepscope::detail
