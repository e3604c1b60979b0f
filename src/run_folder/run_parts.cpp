#include "run_folder/run_parts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>

namespace stepscope::detail {
namespace {

/// The parts of one process so far.
struct Process {
  std::map<std::int64_t, std::size_t> by_profiler_start{};
  std::optional<std::size_t> latest{};
  // The latest part's steps.
  std::set<std::int64_t> numbers{};
  std::set<std::int64_t> starts_ns{};

  /// A run numbers each step once. The same step at the same time is only a copy.
  [[nodiscard]] bool is_restarted_by(const RecordedFile& file) const {
    return std::ranges::any_of(file.step_numbers,
                               [&](std::int64_t number) { return numbers.contains(number); }) &&
           std::ranges::none_of(file.step_starts_ns, [&](std::int64_t start_ns) {
             return starts_ns.contains(start_ns);
           });
  }
};

std::optional<std::int64_t> profiler_start_of(const RecordedFile& file) {
  return file.is_summary() ? file.profiler_start_ns.value_or(file.data.run.start_ns)
                           : file.profiler_start_ns;
}

}  // namespace

SortedFiles sort_into_parts(const std::vector<const RecordedFile*>& files) {
  std::vector<std::size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t index) { return files[index]->data.run.start_ns; });
  SortedFiles sorted{.part_of_file = std::vector<std::size_t>(files.size())};
  std::map<std::tuple<std::int64_t, std::string, std::int64_t>, Process> processes;
  for (const std::size_t index : order) {
    const RecordedFile& file = *files[index];
    const RunInfo& run = file.data.run;
    Process& process = processes[{run.rank, run.host, run.pid}];
    const std::optional<std::int64_t> profiler_start = profiler_start_of(file);
    std::size_t part = sorted.parts.size();
    if (profiler_start) {
      part = process.by_profiler_start.try_emplace(*profiler_start, part).first->second;
    } else if (!process.is_restarted_by(file)) {
      part = process.latest.value_or(part);
    }
    if (part == sorted.parts.size()) {
      sorted.parts.push_back(
          {.run = run,
           .start_ns = run.start_ns,
           .end_ns = file.end_ns,
           .source = profiler_start ? RunPart::Source::profiler : RunPart::Source::loose_traces});
      process.latest = part;
      process.numbers.clear();
      process.starts_ns.clear();
    }
    sorted.parts[part].end_ns = std::max(sorted.parts[part].end_ns, file.end_ns);
    process.numbers.insert(file.step_numbers.begin(), file.step_numbers.end());
    process.starts_ns.insert(file.step_starts_ns.begin(), file.step_starts_ns.end());
    sorted.part_of_file[index] = part;
  }
  return sorted;
}

}  // namespace stepscope::detail
