#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {
namespace {

/// The calls, in training, of the code that one compilation made or gave up on.
struct RegionCalls {
  std::int64_t count = 0;
  StepRange steps{};
};
using CallsById = std::map<std::string_view, RegionCalls>;

CallsById calls_by_compile_id(const Evidence& run) {
  CallsById calls;
  for (const StatisticsEntry* entry : run.entries) {
    const std::string_view name = entry->key->name;
    for (const std::string_view prefix : {kRegionPrefix, kUncompiledPrefix}) {
      if (entry->key->kind == RangeKind::op && name.starts_with(prefix)) {
        RegionCalls& own = calls[name.substr(prefix.size())];
        own.count += entry->statistics.count;
        own.steps.add(entry->steps);
      }
    }
  }
  return calls;
}

/// For code that no recorded step shows. It ran in several steps if it took longer than any one.
bool is_sampled_in_steps(const Evidence& run, const Location& function) {
  const SampleShare inside(run, [&](const SampleView& sample) {
    return sample.context->on_loop_thread &&
           std::ranges::any_of(sample.samples->frames_of(sample.stack), [&](const Frame* frame) {
             return frame->location.function == function.function &&
                    frame->location.file == function.file && frame->location.line >= function.line;
           });
  });
  const StepLog& log = run.step_log;
  std::int64_t longest_ns = 0;
  for (const StepLog::Timed& step : log.slowest) {
    if (!log.spans.empty() && step.step != log.spans.front().first_step) {
      longest_ns =
          std::max(longest_ns, step.time_ns - run.data->compiler.time_in_step_ns(step.step));
    }
  }
  constexpr std::int64_t kFewestSightings = 5;
  return longest_ns > 0 && inside.time.samples >= kFewestSightings &&
         inside.time.total_ns() / 2 > longest_ns;
}

struct RecurringBreak {
  const GraphBreak* graph_break;
  std::int64_t calls;  ///< 0 if only samples show it.
};

std::vector<RecurringBreak> recurring_breaks(const Evidence& run) {
  const CallsById calls = calls_by_compile_id(run);
  std::vector<RecurringBreak> recurring;
  for (const GraphBreak& each : run.data->compiler.breaks) {
    // A break in an inner function is met by each function round it too, in the same call.
    std::map<std::string_view, std::int64_t> by_function;
    std::int64_t most_calls = 0;
    StepRange steps;
    for (const std::string& id : each.compile_ids) {
      if (const auto found = calls.find(id); found != calls.end()) {
        most_calls = std::max(most_calls, by_function[function_id_in(id)] += found->second.count);
        steps.add(found->second.steps);
      }
    }
    const bool has_several_steps = run.recorded.last > run.recorded.first;
    if (has_several_steps ? steps.last > steps.first : most_calls > 1) {
      recurring.push_back({.graph_break = &each, .calls = most_calls});
    } else if (is_sampled_in_steps(run, each.function)) {
      recurring.push_back({.graph_break = &each, .calls = 0});
    }
  }
  // The user's own come first, since those are the easiest to mend.
  std::ranges::stable_sort(recurring, std::greater{}, [](const RecurringBreak& each) {
    return std::tuple(!each.graph_break->in_library, each.graph_break->skips_function, each.calls);
  });
  return recurring;
}

std::string about_break(const GraphBreak& graph_break) {
  std::string text = graph_break.location ? " at " + spoken_place(*graph_break.location) : "";
  if (graph_break.in_library && graph_break.in_library != graph_break.location) {
    constexpr std::string_view kInstalled = "-packages/";
    Location place = *graph_break.in_library;
    if (const std::size_t at = place.file.rfind(kInstalled); at != std::string::npos) {
      place.file.erase(0, at + kInstalled.size());
    }
    text += ", inside " + spoken_place(place);
  }
  return text + ": " + printable(graph_break.reason) + ".";
}

const char* advice_for_break(const GraphBreak& graph_break) {
  if (graph_break.in_library) {
    return "The break is in a library. See whether one of its settings avoids that call, or "
           "compile only the layers that do not make it.";
  }
  const auto mentions = [&](std::string_view word) {
    return graph_break.reason.find(word) != std::string::npos;
  };
  if (mentions("branch")) {
    return "Put torch.where() or torch.cond() in the place of a branch on a tensor's value, or "
           "decide outside the compiled function.";
  }
  if (mentions("item()") || mentions("tolist()")) {
    return "Return the tensor, and read its value outside the compiled function. Or set "
           "torch._dynamo.config.capture_scalar_outputs = True.";
  }
  if (mentions("backward()")) {
    return "Compile the model and the loss, and call backward() outside the compiled function.";
  }
  return "Move that call out of the compiled function, or put tensor operations in its place. With "
         "fullgraph=True, torch.compile stops at a break and explains it in full.";
}

}  // namespace

Result graph_break(const Evidence& run) {
  const std::vector<RecurringBreak> recurring = recurring_breaks(run);
  if (recurring.empty()) {
    return std::nullopt;
  }
  const GraphBreak& first = *recurring.front().graph_break;
  std::string message = "torch.compile's graph breaks" + about_break(first);
  if (const std::int64_t calls = recurring.front().calls; calls > 0) {
    message += " That code ran " + counted(calls, "time") + " while operators were recorded.";
  }
  if (first.skips_function) {
    message += " The compiler cannot resume there, as in a loop, so " +
               spoken_text(first.function.function) + "() runs eagerly.";
  }
  constexpr std::size_t kMostNamed = 3;
  for (std::size_t index = 1; index < std::min(recurring.size(), kMostNamed); ++index) {
    message += " It also breaks" + about_break(*recurring[index].graph_break);
  }
  if (recurring.size() > kMostNamed) {
    message += " It breaks in " +
               counted(static_cast<std::int64_t>(recurring.size() - kMostNamed), "more place") +
               ".";
  }
  const char* change = advice_for_break(first);
  return Finding{.id = "graph-break",
                 .message = message,
                 .change_in_cpp = change,
                 .change_in_python = change,
                 .location = first.location};
}

}  // namespace stepscope::detail::rules
