#include "run_folder/run_state.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/live_lock.h"
#include "base/text.h"
#include "run_folder/mailbox.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

/// The time of each step after `last`, by number.
std::map<std::int64_t, std::int64_t> steps_after(std::int64_t last,
                                                 const std::vector<RecordedFile>& traces) {
  std::map<std::int64_t, std::int64_t> times_ns;
  for (const RecordedFile& trace : traces) {
    for (const auto& segment : trace.data.segments) {
      for (const EventRun& run : segment->runs) {
        for (const EventRecord& event : run.events) {
          if (event.key->kind == RangeKind::step && event.sequence > last) {
            times_ns[event.sequence] = event.end_ns - event.start_ns;
          }
        }
      }
    }
  }
  return times_ns;
}

std::string sentence_for(RunState state, const std::string& who, const std::string& steps) {
  if (state == RunState::running) {
    return "the run has not finished: " + who + " still running, after " + steps;
  }
  return "the run did not finish: " + who +
         (state == RunState::died ? " died after " : " interrupted after ") + steps;
}

}  // namespace

void find_state(RecordedFile& summary) {
  RunState& state = summary.data.status.state;
  if (summary.names_state && state != RunState::running) {
    return;
  }
  const std::filesystem::path folder = summary.path.parent_path();
  const std::filesystem::path lock =
      Mailbox(folder, writer_of(folder, worker_of_summary(summary.path))).live_path();
  std::error_code unknown;
  // If it has been replaced since it was read, its writer was running then.
  if (is_live(lock) || (summary.names_state && is_regular_file(summary.path, unknown) &&
                        last_write_time(summary.path, unknown) != summary.written)) {
    state = RunState::running;
  } else if (summary.names_state ||
             exists(lock, unknown)) {  // A clean end removes the lock's file.
    state = RunState::died;
  }
}

bool may_be_overtaken(const RecordedFile& summary, std::size_t trace_count) {
  constexpr std::int64_t kMostSteps = 1000;
  const std::int64_t steps = summary.data.recorded_steps;
  return summary.data.status.state == RunState::died && !summary.data.is_thinned &&
         steps <= kMostSteps && std::cmp_greater(trace_count, steps);
}

void catch_up(RecordedFile& summary, const std::vector<RecordedFile>& traces) {
  std::set<std::int64_t> traced;
  for (const RecordedFile& trace : traces) {
    if (trace.data.is_thinned) {
      return;
    }
    traced.insert(trace.step_numbers.begin(), trace.step_numbers.end());
  }
  ProfileData& data = summary.data;
  if (std::ssize(traced) <= data.recorded_steps) {
    return;
  }
  const std::vector<StepLog::Span>& spans = data.step_log.spans;
  const std::int64_t first = spans.empty() ? *traced.begin() : spans.front().first_step;
  for (const auto& [step, time_ns] : steps_after(first + data.steps - 1, traces)) {
    data.step_log.add(step, time_ns);
  }
  data.recorded_steps = std::ssize(traced);
  data.steps = std::max({data.steps, data.recorded_steps, *traced.rbegin() - first + 1});
  summary.is_overtaken = true;
}

void describe_state(const std::vector<RecordedFile>& files, RunStatus& status) {
  struct Unfinished {
    std::set<std::int64_t> ranks;
    std::set<std::int64_t> step_counts;
  };
  std::map<RunState, Unfinished, std::greater<>> by_state;
  std::set<std::int64_t> all_ranks;
  for (const RecordedFile& file : files) {
    all_ranks.insert(file.data.run.rank);
    if (const RunState state = file.data.status.state; state != RunState::finished) {
      by_state[state].ranks.insert(file.data.run.rank);
      by_state[state].step_counts.insert(file.data.steps);
      status.state = std::max(status.state, state);
    }
  }
  for (const auto& [state, group] : by_state) {
    const auto& [ranks, counts] = group;
    std::string who = all_ranks.size() > 1 ? describe_ranks({ranks.begin(), ranks.end()}) : "it";
    if (state == RunState::running) {
      who += ranks.size() > 1 ? " are" : " is";
    } else if (state == RunState::interrupted) {
      who += ranks.size() > 1 ? " were" : " was";
    }
    const std::string fewest = counts.size() > 1 ? std::to_string(*counts.begin()) + " to " : "";
    status.headlines.push_back(
        sentence_for(state, who, fewest + counted(*counts.rbegin(), "step")));
  }
}

}  // namespace stepscope::detail
