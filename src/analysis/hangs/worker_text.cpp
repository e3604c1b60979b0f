#include "analysis/hangs/worker_text.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "analysis/findings/evidence.h"
#include "analysis/hangs/sequences.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

std::string spoken_signal(int signal) {
  static const std::map<int, const char*> names{
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}};
  const auto name = names.find(signal);
  return "signal " + std::to_string(signal) +
         (name != names.end() ? std::string(" (") + name->second + ')' : "");
}

/// Threads that are at one place.
struct SharedStack {
  const ThreadStack* first = nullptr;
  bool is_sample = false;
  std::set<std::int64_t> ranks{};
  std::int64_t threads = 0;
};

/// The frames up to the user's line. Those past it change all the time in a thread that runs.
std::vector<Location> frames_to_line(const ThreadStack& thread) {
  const std::optional<Location> line = place_of(thread.frames).line;
  std::vector<Location> kept;
  std::size_t size = 0;
  for (const Frame& frame : thread.frames) {
    if (frame.origin == Origin::user || frame.location == line) {
      kept.push_back(frame.location);
      size = frame.location == line ? kept.size() : size;
    }
  }
  kept.resize(size);
  return kept;
}

std::string heading_of(const SharedStack& stack, bool names_ranks) {
  const ThreadStack& thread = *stack.first;
  const auto each = stack.threads / std::ssize(stack.ranks);
  std::string text =
      names_ranks ? spoken_ranks({stack.ranks.begin(), stack.ranks.end()}) + ", " : "";
  if (thread.is_loop) {
    text += "the training thread";
  } else if (stack.threads == 1) {
    text += "thread " + std::to_string(thread.id);
  } else {
    text += counted(each, "thread") + (stack.ranks.size() > 1 ? " each" : "");
  }
  text += " (" + printable(thread.name) + "), " + (thread.is_running ? "running" : "waiting");
  return capitalised(text) + (stack.is_sample ? ", when it was last sampled" : "");
}

std::string frames_text(const ThreadStack& thread) {
  std::string text;
  for (const Frame& frame : std::views::reverse(thread.frames)) {
    if (frame.origin != Origin::profiler) {
      Location place = frame.location;
      constexpr std::string_view kInstalled = "-packages/";
      if (const std::size_t at = place.file.rfind(kInstalled); at != std::string::npos) {
        place.file.erase(0, at + kInstalled.size());
      }
      // The user's own frames stand out among those of libraries.
      text += (frame.origin == Origin::user ? "  > " : "    ") + spoken_place(place) + '\n';
    }
  }
  return text;
}

}  // namespace

std::string spoken_position(const WorkerStatus& worker) {
  if (worker.in_step) {
    return "in step " + std::to_string(worker.step);
  }
  return worker.step > 0 ? "after step " + std::to_string(worker.step - 1)
                         : "before its first step";
}

std::string spoken_stall(const WorkerStatus& worker, const Stall& stall) {
  const std::string time =
      spoken_us(to_microseconds(std::max<std::int64_t>(worker.as_of_ns - stall.since_ns, 0)));
  if (stall.is_stopped) {
    return "none of its threads has run for " + time + ", " + spoken_position(worker) +
           ", as when a signal or a debugger stops a process";
  }
  if (stall.aside == Aside::none && worker.in_step) {
    return "step " + std::to_string(worker.step) + " has not ended after " + time +
           (stall.norm_ns > 0 ? ", against a norm of " + spoken_us(to_microseconds(stall.norm_ns))
                              : "");
  }
  return "there has been no progress for " + time + ", " +
         (stall.aside > Aside::between_steps
              ? "during " + std::string(stall.aside == Aside::checkpoint ? "a " : "") +
                    std::string(kAsideNames.at(static_cast<std::size_t>(stall.aside))) + ' '
              : "") +
         spoken_position(worker);
}

std::string spoken_end(const WorkerStatus& worker) {
  constexpr std::size_t kWidest = 300;
  if (!worker.error.empty()) {
    return "failed with \"" + shortened(printable(worker.error), kWidest) + '"';
  }
  const int status = worker.wait_status.value_or(0);
  if (WIFSIGNALED(status)) {
    return "was killed by " + spoken_signal(WTERMSIG(status));
  }
  if (worker.wait_status && worker.fate != Fate::finished) {
    return "exited with status " + std::to_string(WEXITSTATUS(status));
  }
  if (worker.fate == Fate::finished) {
    return "finished";
  }
  return worker.fate == Fate::failed ? "failed" : "was killed or crashed";
}

std::string stacks_text(const WorkerStatuses& workers) {
  // The loop's threads first, and then the others that are in the user's code.
  using Place = std::tuple<bool, bool, bool, std::vector<Location>, std::string>;
  std::map<Place, SharedStack> stacks;
  for (const WorkerStatus& worker : workers) {
    for (const ThreadStack& thread : worker.threads) {
      const bool is_shown = thread.is_loop || place_of(thread.frames).is_users;
      SharedStack& stack = stacks[{!thread.is_loop, !is_shown, thread.is_running,
                                   frames_to_line(thread), is_shown ? "" : thread.name}];
      if (stack.first == nullptr || (stack.is_sample && !worker.has_only_a_sample)) {
        stack.first = &thread;
        stack.is_sample = worker.has_only_a_sample;
      }
      stack.ranks.insert(worker.run.rank);
      ++stack.threads;
    }
  }
  std::string text;
  std::string others;
  for (const auto& [place, stack] : stacks) {
    const std::string heading = heading_of(stack, workers.size() > 1);
    if (!std::get<1>(place)) {
      text += '\n' + heading + ":\n" + frames_text(*stack.first);
    } else {
      const std::optional<Location> line = place_of(stack.first->frames).line;
      others += "  " + heading + (line ? ", at " + spoken_place(*line) : "") + '\n';
    }
  }
  return text + (others.empty() ? "" : "\nThreads outside your code:\n" + others);
}

}  // namespace stepscope::detail
