#include "model/samples.h"

#include <stdexcept>

#include "base/text.h"

namespace stepscope::detail {

namespace {

bool is_decorator(const Frame& frame) {
  const std::string& name = frame.location.function;
  return frame.location.line > 0 &&
         (frame.origin == Origin::profiler || name == "inner" || name.starts_with("decorate") ||
          name.find("wrap") != std::string::npos);
}

/// Our functions wrap Python's, or call the user's. Whatever else they call is our own work.
bool ends_our_work(const Frame& frame) {
  return frame.origin == Origin::user || frame.origin == Origin::op ||
         frame.location.file.ends_with(".py");
}

}  // namespace

void check_sample_rate(double rate, const std::string& name) {
  if (const bool is_sane = rate >= 0 && rate <= 1000; !is_sane) {
    throw std::invalid_argument("stepscope: " + name + " is " + format_number(rate) +
                                "; give up to 1000 samples a second, or 0 for none");
  }
}

std::vector<const Frame*> Samples::frames_of(StackId stack) const {
  std::vector<const Frame*> found;
  for (; stack != kEmptyStack; stack = stacks[stack].outer) {
    found.push_back(&frames[stacks[stack].frame]);
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<StackFacts> facts_of_stacks(const Samples& samples) {
  std::vector<StackFacts> all(samples.stacks.size());
  for (std::size_t index = 1; index < all.size(); ++index) {
    const Frame& frame = samples.frames[samples.stacks[index].frame];
    StackFacts& facts = all[index] = all[samples.stacks[index].outer];
    if (facts.in_profiler && !ends_our_work(frame)) {
      continue;
    }
    const bool is_operator = frame.origin == Origin::op;
    if (takes_line_from(frame, facts.line)) {
      facts = {.line = &frame, .in_operator = facts.in_operator};
    } else if (facts.callee == nullptr || (is_operator && facts.callee->origin != Origin::op) ||
               is_decorator(*facts.callee)) {
      facts.callee = &frame;
    }
    facts.in_operator = facts.in_operator || (is_operator && frame.location.function != kAotModel);
    facts.in_profiler = frame.origin == Origin::profiler;
    facts.in_torch = facts.in_torch || frame.origin == Origin::torch || facts.in_profiler;
  }
  return all;
}

std::vector<SampleView> view_samples(const SampleSets& sets) {
  std::vector<SampleView> views;
  for (const auto& samples : sets) {
    const std::vector<StackFacts> facts = facts_of_stacks(*samples);
    for (const Samples::Row& row : samples->rows) {
      views.push_back({.samples = samples.get(),
                       .stack = row.stack,
                       .facts = facts[row.stack],
                       .context = &samples->contexts[row.context],
                       .time = row.time});
    }
  }
  return views;
}

}  // namespace stepscope::detail
