#include "run_folder/runs.h"

#include <stepscope/load.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

bool overlap(const auto& left, const auto& right) {
  return left.start_ns <= right.end_ns && right.start_ns <= left.end_ns;
}

/// What is not known agrees with anything.
template <class T>
bool agree(const T& left, const T& right) {
  return left == right || left == T() || right == T();
}

struct Run {
  std::multimap<std::int64_t, const RunPart*> parts_by_rank{};
  std::int64_t start_ns = INT64_MAX;
  std::int64_t end_ns = INT64_MIN;
  std::int64_t world_size = 0;
  std::string job_id{};

  void add(const RunPart& part) {
    parts_by_rank.emplace(part.run.rank, &part);
    start_ns = std::min(start_ns, part.start_ns);
    end_ns = std::max(end_ns, part.end_ns);
    world_size = std::max(world_size, part.run.world_size);
    job_id = std::max(job_id, part.run.job_id);
  }

  [[nodiscard]] bool ran_beside(const RunPart& part) const {
    if (!overlap(*this, part) || !agree(world_size, part.run.world_size) ||
        !agree(job_id, part.run.job_id)) {
      return false;
    }
    const auto [first, last] = parts_by_rank.equal_range(part.run.rank);
    return first == last || std::any_of(first, last, [&](const auto& entry) {
             const RunPart& other = *entry.second;
             const bool is_copy = other.run.pid == part.run.pid && other.start_ns == part.start_ns;
             return other.source == part.source &&
                    (is_copy || (part.source == RunPart::Source::loose_traces &&
                                 part.start_ns < other.end_ns));
           });
  }

  /// Ranks need not overlap in time: they may be brief, or their hosts' clocks may differ.
  [[nodiscard]] bool is_completed_by(const Run& later) const {
    return world_size == later.world_size && agree(job_id, later.job_id) &&
           std::ranges::none_of(std::views::keys(later.parts_by_rank),
                                [&](std::int64_t rank) { return parts_by_rank.contains(rank); });
  }
};

/// `parts` are in order of start, and so is the result.
std::vector<Run> group(const std::vector<const RunPart*>& parts) {
  std::vector<Run> overlapping;
  std::map<std::string, std::size_t> by_command;
  for (const RunPart* part : parts) {
    const auto beside = std::find_if(overlapping.rbegin(), overlapping.rend(),
                                     [&](const Run& run) { return run.ran_beside(*part); });
    std::size_t index = beside != overlapping.rend()
                            ? static_cast<std::size_t>(overlapping.rend() - beside) - 1
                            : overlapping.size();
    if (!part->run.command_id.empty()) {
      index = by_command.try_emplace(part->run.command_id, index).first->second;
    }
    overlapping.resize(std::max(overlapping.size(), index + 1));
    overlapping[index].add(*part);
  }
  std::vector<Run> runs;
  for (Run& run : overlapping) {
    if (runs.empty() || !runs.back().is_completed_by(run)) {
      runs.push_back(std::move(run));
      continue;
    }
    for (const RunPart* part : std::views::values(run.parts_by_rank)) {
      runs.back().add(*part);
    }
  }
  return runs;
}

std::string local_time(std::int64_t unix_ns) {
  const std::time_t seconds = unix_ns / 1'000'000'000;
  std::tm local{};
  std::array<char, 32> text{};
  ::localtime_r(&seconds, &local);
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

std::string headline_of(const RunStatus& status, const std::vector<Run>& runs) {
  const std::string count = std::to_string(status.count);
  if (!status.number) {
    return "these are all " + count + " runs in the folder, joined";
  }
  const std::int64_t number = *status.number;
  return "this is run " + std::to_string(number) + " of " + count + " in the folder" +
         (number == status.count ? ", the latest" : "") + ", started " +
         local_time(runs[static_cast<std::size_t>(number - 1)].start_ns) +
         "; --run N or --run all chooses others";
}

}  // namespace

bool is_beside(const RunPart& flight_recorder, const RunPart& profiler) {
  // A process that is killed at once has written little, so its two parts may not seem to meet.
  constexpr std::int64_t kSlackNs = 2'000'000'000;
  const std::int64_t offset_ns = profiler.run.clock_offset_ns;  // A flight file has none.
  return flight_recorder.source == RunPart::Source::flight_recorder &&
         profiler.source != flight_recorder.source && profiler.run.pid == flight_recorder.run.pid &&
         profiler.run.host == flight_recorder.run.host &&
         flight_recorder.start_ns - kSlackNs <= profiler.end_ns - offset_ns &&
         profiler.start_ns - offset_ns <= flight_recorder.end_ns + kSlackNs;
}

ChosenRun::ChosenRun(const std::vector<RunPart>& parts, std::optional<std::int64_t> wanted)
    : numbers_(parts.size()) {
  const auto index_of = [&](const RunPart* part) {
    return static_cast<std::size_t>(part - parts.data());
  };
  std::vector<const RunPart*> in_order(parts.size());
  std::iota(in_order.begin(), in_order.end(), parts.data());
  std::ranges::stable_sort(in_order, {}, &RunPart::start_ns);

  // A flight recorder is of the same run as the latest profiler in its process.
  std::map<const RunPart*, const RunPart*> profiler_of;
  for (const RunPart& part : parts) {
    for (const RunPart* other : in_order) {
      if (part.source == RunPart::Source::flight_recorder && is_beside(part, *other)) {
        profiler_of[&part] = other;
      }
    }
  }
  std::erase_if(in_order, [&](const RunPart* part) { return profiler_of.contains(part); });
  const std::vector<Run> runs = group(in_order);
  for (std::size_t index = 0; index < runs.size(); ++index) {
    for (const RunPart* part : std::views::values(runs[index].parts_by_rank)) {
      numbers_[index_of(part)] = static_cast<std::int64_t>(index) + 1;
    }
  }
  for (const auto& [flight_recorder, profiler] : profiler_of) {
    numbers_[index_of(flight_recorder)] = numbers_[index_of(profiler)];
  }

  status_.count = std::max<std::int64_t>(std::ssize(runs), 1);
  const std::int64_t number = wanted.value_or(status_.count);
  if (number != kAllRuns && (number < 1 || number > status_.count)) {
    throw Refusal("it has no run " + std::to_string(number) + ", only " +
                  (status_.count > 1 ? "runs 1 to " + std::to_string(status_.count) : "run 1"));
  }
  if (status_.count > 1) {
    status_.number = number != kAllRuns ? std::optional(number) : std::nullopt;
    status_.headlines.push_back(headline_of(status_, runs));
  }
  if (number < status_.count) {
    const auto next = static_cast<std::size_t>(number);
    next_run_ns_ = std::max(runs[next].start_ns, runs[next - 1].end_ns);
  }
}

}  // namespace stepscope::detail
