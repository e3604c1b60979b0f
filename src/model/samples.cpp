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

void StackFacts::enter(const Frame& frame) {
  if (in_profiler && !ends_our_work(frame)) {
    return;
  }
  const bool is_operator = frame.origin == Origin::op;
  if (takes_line_from(frame, line)) {
    *this = {.line = &frame, .in_operator = in_operator};
  } else if (callee == nullptr || (is_operator && callee->origin != Origin::op) ||
             is_decorator(*callee)) {
    callee = &frame;
  }
  in_operator = in_operator || (is_operator && frame.location.function != kAotModel);
  in_profiler = frame.origin == Origin::profiler;
  in_torch = in_torch || frame.origin == Origin::torch || in_profiler;
}

std::vector<StackFacts> facts_of_stacks(const Samples& samples) {
  std::vector<StackFacts> all(samples.stacks.size());
  for (std::size_t index = 1; index < all.size(); ++index) {
    all[index] = all[samples.stacks[index].outer];
    all[index].enter(samples.frames[samples.stacks[index].frame]);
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
