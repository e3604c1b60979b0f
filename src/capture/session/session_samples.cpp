#include "capture/session/session_samples.h"

#include <unistd.h>

#include <exception>
#include <utility>

#include "capture/operators/range_labels.h"
#include "capture/samples/child_sampler.h"
#include "capture/samples/sampler.h"
#include "capture/session/process.h"
#include "run_folder/run_command.h"

namespace stepscope::detail {
namespace {

SamplingOptions sampling_options(const ProfilingOptions& options) {
  SamplingOptions sampling{.rate = options.sample_rate,
                           .guesses_steps = options.run_command != nullptr};
  if (options.overhead_budget) {
    // Most of a budget is left for operators.
    sampling.share = std::min(sampling.share, *options.overhead_budget / 5);
    sampling.credit_ns = options.run_command ? sampling.credit_ns : 0;
    sampling.is_under_budget = true;
  }
  return sampling;
}

std::filesystem::path mailbox_of(const ProfilingOptions& options, std::int64_t pid) {
  return options.run_command
             ? options.run_command->scratch_folders.back() / ("samples-" + std::to_string(pid))
             : "";
}

}  // namespace

SessionSamples::SessionSamples(const ProfilingOptions& options) {
  replace_child_sampler();
  if (options.sample_rate == 0 && !options.with_stack) {
    return;
  }
  if (std::string unreadable = find_python(); !unreadable.empty()) {
    notices_.push_back(std::move(unreadable));
  }
  if (options.with_stack && !kCanUnwind && !is_python_process()) {
    notices_.emplace_back("with_stack finds C++ call sites only on x86-64 processors");
  }
  if (options.sample_rate == 0) {
    return;
  }
  if (std::string reason = why_no_samples(); !reason.empty()) {
    notices_.push_back(std::move(reason));
    return;
  }
  try {
    sampler_ = std::make_unique<Sampler>(sampling_options(options), options.with_source,
                                         mailbox_of(options, ::getpid()));
  } catch (const std::exception& error) {
    notices_.push_back("stacks are not sampled: " + first_line_of(error));
  }
}

SessionSamples::~SessionSamples() {
  label_ranges(false);
}

void SessionSamples::begin_step(bool is_recorded) {
  if (sampler_) {
    sampler_->loop().begin_step(is_recorded);
    label_ranges(is_recorded);
  }
}

void SessionSamples::pass_step(std::int64_t loop_thread) {
  if (sampler_) {
    sampler_->loop().pass_step(static_cast<pid_t>(loop_thread));
  }
}

void SessionSamples::set_recorded(bool is_recorded) {
  if (sampler_) {
    sampler_->loop().set_recorded(is_recorded);
    label_ranges(is_recorded);
  }
}

void SessionSamples::end_step() {
  if (sampler_) {
    sampler_->loop().end_step();
  }
}

void SessionSamples::count_step(std::int64_t time_ns) {
  if (sampler_) {
    sampler_->loop().count_step(time_ns);
  }
}

void SessionSamples::leave_step() {
  if (sampler_) {
    sampler_->loop().leave_step();
    label_ranges(false);
  }
}

void SessionSamples::begin_span(RangeKind kind, std::string_view name) {
  if (sampler_) {
    sampler_->loop().begin_span(kind, name);
  }
}

void SessionSamples::end_span(RangeKind kind) {
  if (sampler_) {
    sampler_->loop().end_span(kind);
  }
}

void SessionSamples::flush() const {
  if (sampler_) {
    sampler_->flush();
  }
}

void SessionSamples::stop() {
  if (sampler_) {
    label_ranges(false);
    sampler_->halt();
  }
}

void SessionSamples::join() {
  if (sampler_) {
    sampler_->join();
  }
}

void SessionSamples::report_to(ProfileData& data) const {
  data.notices.insert(data.notices.end(), notices_.begin(), notices_.end());
  if (sampler_) {
    sampler_->report_to(data);
  }
}

std::int64_t SessionSamples::cost_ns() const {
  return sampler_ ? sampler_->cost_ns() : 0;
}

/// Only in recorded steps, so that LibTorch has no observer at all in the others.
void SessionSamples::label_ranges(bool is_on) {
  if (std::exchange(labels_ranges_, is_on) != is_on) {
    set_labelling_ranges(is_on);
  }
}

void sample_for_parent(const ProfilingOptions& options, std::int64_t parent) {
  if (options.sample_rate > 0 && why_no_samples().empty()) {
    find_python();
    start_child_sampler(ChildMailbox::open(mailbox_of(options, parent)), sampling_options(options));
  }
}

}  // namespace stepscope::detail
