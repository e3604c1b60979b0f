#include <algorithm>
#include <cmath>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/names.h"
#include "model/roles.h"

namespace stepscope::detail::rules {
namespace {

constexpr double kSlowCodeShare = 0.1;

/// Other rules cover the loader, hooks and garbage collection.
bool is_own_work(const SampleView& sample) {
  const std::string& phase = sample.context->phase;
  return sample.facts.is_own_code() && phase != kDataPhase && phase != kCheckpointPhase &&
         !phase.starts_with(kHookPrefix) && sample.context->range != kGcRange;
}

bool is_on_loop_thread(const SampleView& sample) {
  return sample.context->on_loop_thread;
}

bool is_running(const SampleView& sample) {
  return sample.time.running_ns > 0;
}

double fraction_of(const SampleShare& part, const SampleShare& whole, std::int64_t less_ns = 0) {
  return static_cast<double>(part.time.total_ns() - less_ns) /
         static_cast<double>(std::max<std::int64_t>(whole.time.total_ns() - less_ns, 1));
}

/// Samples do not say which step they are from. So a step that is far slower than all others is put
/// down to a line that has enough time for it, unless an operator, a hook or the loader has.
std::int64_t spike_in(const Evidence& run, const SampleShare& own) {
  const auto explains = [&](const StatisticsEntry* entry) {
    const Key& key = *entry->key;
    return (key.kind == RangeKind::op || key.kind == RangeKind::hook || key.phase == kDataPhase) &&
           run.one_offs.may_be_spike(entry->statistics.max_ns);
  };
  const bool is_own =
      !own.lines.empty() &&
      run.one_offs.may_be_spike(std::llround(1000 * own.lines.front().time_us)) &&
      !(run.one_offs.is_spike_recorded && std::ranges::any_of(run.entries, explains));
  return is_own ? std::min(run.one_offs.spike_ns, own.time.total_ns()) : 0;
}

/// A row may have both kinds of time.
Evidence only_running(Evidence run) {
  std::erase_if(run.samples, std::not_fn(is_running));
  for (SampleView& sample : run.samples) {
    const double part =
        static_cast<double>(sample.time.running_ns) / static_cast<double>(sample.time.total_ns());
    sample.time = {.running_ns = sample.time.running_ns,
                   .samples = std::llround(part * static_cast<double>(sample.time.samples))};
  }
  return run;
}

std::string about_line(const LineRow& line, const SampleShare& own) {
  return " Of that, " + spoken_share(line.time_us, to_microseconds(own.time.total_ns())) + " is " +
         (line.waiting_us > line.running_us ? "waiting " : "") + "at " +
         spoken_place(line.location) +
         (line.callee.empty() ? "" : ", which calls " + spoken_text(line.callee)) + ".";
}

}  // namespace

Result slow_code(const Evidence& run) {
  const SampleShare step(run, is_on_loop_thread);
  const SampleShare in_step(
      run, [](const SampleView& each) { return is_on_loop_thread(each) && is_own_work(each); });
  const Evidence running = only_running(run);
  const SampleShare process(running, is_running);
  const SampleShare in_process(running, is_own_work);

  const std::int64_t spike_ns = spike_in(run, in_step);
  // While a device is still busy, the host's time costs nothing.
  const double own_us =
      std::min(fraction_of(in_step, step, spike_ns) * run.step_us, run.step_us - run.kernel_us);
  const bool slows_steps =
      in_step.is_surely_over(kSlowCodeShare, step) && run.is_over(kSlowCodeShare, own_us);
  const bool is_hidden =
      run.kernel_us > 0 && !slows_steps && 2 * in_step.time.running_ns > in_process.time.running_ns;
  const bool takes_processor = in_process.is_surely_over(kSlowCodeShare, process) && !is_hidden;
  if (!slows_steps && !takes_processor) {
    return std::nullopt;
  }
  // A step that waits for another thread is slow because of what that thread runs.
  const bool is_elsewhere = 2 * (in_process.time.running_ns - in_step.time.running_ns) >
                            std::max(in_step.time.waiting_ns, 2 * in_step.time.running_ns);
  const bool tells_of_steps = slows_steps && !(takes_processor && is_elsewhere);
  const SampleShare& own = tells_of_steps ? in_step : in_process;
  const std::string amount = tells_of_steps ? run.of_a_step(own_us)
                                            : spoken_share(fraction_of(in_process, process), 1) +
                                                  " of the process's processor time";
  const LineRow* line = own.lines.data();
  return Finding{
      .id = "slow-code",
      .message = "Your own code, outside operators, takes about " + amount + own.basis() + "." +
                 about_line(*line, own),
      .change_in_cpp =
          "Make that code cheaper, run it less often, or move it to another thread. Check that it "
          "is compiled with optimisation. stepscope lines lists every line.",
      .change_in_python =
          "Put tensor operations in the place of Python loops, run that code less often, or move "
          "it out of the step. stepscope lines lists every line.",
      .estimated_saving_us = slows_steps ? std::optional(own_us) : std::nullopt,
      .location = line->location,
      .one_off_cost_us = spike_ns > 0 ? std::optional(to_microseconds(spike_ns)) : std::nullopt};
}

}  // namespace stepscope::detail::rules
