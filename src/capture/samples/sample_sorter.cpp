#include "capture/samples/sample_sorter.h"

#include <iterator>

namespace stepscope::detail {
namespace {

SampleContext context_of(const RawSample& sample, const NamedStack& stack, When when) {
  SampleContext context{.thread = sample.thread,
                        .range = std::string(name_of_label(sample.range)),
                        .when = when,
                        .on_loop_thread = sample.on_loop_thread,
                        .is_recorded = sample.moment.is_recorded};
  if (context.range == kCompilationName) {
    context.range.clear();
    context.phase = kCompilationPhase;
  } else if (sample.moment.in_validation) {
    context.phase = kValidationName;
  } else if (sample.on_loop_thread && sample.moment.phase != 0) {
    context.phase = name_of_label(sample.moment.phase);
  } else if (stack.phase != Phase::data || sample.on_loop_thread || stack.is_fetching ||
             sample.time.running_ns > 0) {
    context.phase = name_of(stack.phase);
  }
  const bool is_at_work = sample.on_loop_thread || stack.is_fetching || !context.range.empty();
  context.is_idle = sample.time.waiting_ns > 0 && !is_at_work &&
                    (sample.seems_idle || !stack.has_user_frame || sample.moment.has_requests);
  return context;
}

}  // namespace

void SampleSorter::add(RawSamples samples, LoopProgress progress) {
  constexpr std::size_t kMostUndecided = 1024;
  const When outside_steps = guesses_steps_ ? When::setup : When::aside;
  std::ranges::move(samples, std::back_inserter(undecided_));
  for (; !undecided_.empty(); undecided_.pop_front()) {
    const RawSample& sample = undecided_.front();
    When when = sample.moment.in_step ? When::step : When::aside;
    if (sample.moment.step == 0) {
      when = outside_steps;
    } else if (guesses_steps_ && sample.moment.step >= progress.steps_ended) {
      if (progress.has_stopped) {
        when = When::setup;
      } else if (undecided_.size() <= kMostUndecided) {
        break;
      } else if (progress.is_step_overdue) {
        when = When::aside;
      }
    }
    add(sample, when);
  }
}

void SampleSorter::add(const Samples& samples) {
  table_.add(samples);
  keep_within_limits();
}

void SampleSorter::clear() {
  table_ = SampleTable(most_rows_);
  frame_ids_.clear();
}

void SampleSorter::add(const RawSample& sample, When when) {
  Samples::StackId stack = Samples::kEmptyStack;
  if (!sample.stack) {
    unsampled_ns_ += sample.time.running_ns;
    stack = table_.push(stack, table_.frame_id({.location = {.function = "(not sampled)"}}));
    table_.add(stack, context_of(sample, {}, when), sample.time);
    return;
  }
  const NamedStack& named = namer_.name(*sample.stack);
  for (const Frame* frame : named.frames) {
    const auto [known, is_new] = frame_ids_.try_emplace(frame);
    known->second = is_new ? table_.frame_id(*frame) : known->second;
    stack = table_.push(stack, known->second);
  }
  table_.add(stack, context_of(sample, named, when), sample.time);
  table_.samples().totals.unrooted += sample.stack->is_rooted ? 0 : sample.time.samples;
  keep_within_limits();
}

void SampleSorter::keep_within_limits() {
  constexpr std::size_t kMostNames = 20'000;
  if (namer_.size() > kMostNames) {
    namer_.forget();
    frame_ids_.clear();
  }
  if (table_.keep_within_limits()) {
    frame_ids_.clear();
  }
}

}  // namespace stepscope::detail
