#include "run_folder/run_output.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/background_thread.h"
#include "run_folder/run_layout.h"
#include "run_folder/run_writer.h"

namespace stepscope::detail {
namespace {

/// A program with no steps has no set-up, even if `stepscope run` once took it to have one.
std::shared_ptr<const Segment> without_setup_spans(const std::shared_ptr<const Segment>& segment) {
  const auto whole = std::make_shared<Segment>(*segment);
  for (EventRun run : std::exchange(whole->runs, {})) {
    for (std::span rest = run.events; !rest.empty();) {
      const auto span = std::ranges::find(rest, RangeKind::outside,
                                          [](const EventRecord& event) { return event.key->kind; });
      run.events = {rest.begin(), span};
      rest = {span == rest.end() ? span : span + 1, rest.end()};
      if (!run.events.empty()) {
        whole->runs.push_back(run);
        run.key_bytes = 0;
      }
    }
  }
  return whole;
}

}  // namespace

void PendingTrace::add(std::shared_ptr<const Segment> segment) {
  if (segment->step) {
    step = segment->step;
  }
  bytes += segment->bytes();
  segments.push_back(std::move(segment));
}

RunOutput::RunOutput(RunOutputOptions options, const RunInfo& run,
                     std::shared_ptr<const ProfileData> first_summary)
    : options_(std::move(options)) {
  // Resolved now, because the program may change its working folder.
  std::error_code error;
  if (std::filesystem::path folder = std::filesystem::absolute(options_.folder, error); !error) {
    options_.folder = std::move(folder);
  }
  writer_ = std::make_unique<RunWriter>(options_, run);
  background_ = std::make_unique<BackgroundThread>([this] { writer_->tick(); },
                                                   std::chrono::milliseconds(500));
  background_->run_and_wait([&] {
    writer_->tick();
    if (first_summary) {
      writer_->write_summary(std::move(first_summary));
    }
    worker_ = writer_->folder().worker().empty() ? options_.worker : writer_->folder().worker();
  });
}

RunOutput::~RunOutput() = default;

std::filesystem::path RunOutput::summary_path() const {
  return options_.folder / summary_name(worker_);
}

void RunOutput::set_run(RunInfo run) {
  background_->post([this, run = std::move(run)] { writer_->set_run(run); });
}

void RunOutput::set_gpu(std::string name, bool is_recorded) {
  background_->post(
      [this, name = std::move(name), is_recorded] { writer_->set_gpu(name, is_recorded); });
}

void RunOutput::describe_step(const RecordedStep& step) {
  // No segment comes once recording has failed.
  constexpr std::size_t kMostWaiting = 100'000;
  if (options_.with_traces && options_.thins_traces && described_.size() < kMostWaiting) {
    described_.push_back(step);
  }
}

RecordedStep RunOutput::take_description(std::int64_t step) {
  while (!described_.empty() && described_.front().number <= step) {
    const RecordedStep first = described_.front();
    described_.pop_front();
    if (first.number == step) {
      return first;
    }
  }
  return {.number = step};
}

void RunOutput::add(std::shared_ptr<const Segment> segment) {
  if (!options_.with_traces && !first_requested_step_) {
    return;
  }
  if (!segment->step && thinned_step_.empty()) {
    gather(std::move(segment), TraceReason::latest);
    return;
  }
  if (!segment->step) {
    thinned_step_.push_back(std::move(segment));
    if (thinned_step_.size() == 2 && thinner_.keeps_validation()) {
      keep_thinned_step(TraceReason::sampled);
    }
    return;
  }
  thinned_step_.clear();
  const RecordedStep step = take_description(*segment->step);
  if (!options_.thins_traces || first_requested_step_) {
    gather(std::move(segment), TraceReason::unthinned);
  } else if (const std::optional<TraceReason> reason = thinner_.choose(step)) {
    // A file of several steps must not be deleted when a slower step comes.
    const bool shares_file = options_.trace_per_cycle && reason == TraceReason::slow;
    gather(std::move(segment), shares_file ? TraceReason::sampled : *reason, step.time_ns);
  } else {
    release_last_trace();
    thinned_step_.push_back(std::move(segment));
    has_thinned_ = true;
  }
}

void RunOutput::gather(std::shared_ptr<const Segment> segment, TraceReason reason,
                       std::int64_t step_time_ns) {
  if (!segment->step && !gathering_.step && last_trace_.step) {
    last_trace_.add(std::move(segment));
    last_trace_unsaved_ = true;
    // Each save writes the whole file again, so saving every pass would take quadratic time.
    if (std::has_single_bit(++passes_joined_)) {
      save_last_trace(may_skip_);
    }
    return;
  }
  release_last_trace();
  gathering_.add(std::move(segment));
  gathering_.reason = std::min(gathering_.reason, reason);
  gathering_.step_time_ns = step_time_ns;
  // A cycle too long for the buffer is saved in parts rather than lost.
  if (!options_.trace_per_cycle || gathering_.bytes >= options_.max_queued_bytes / 4) {
    finish_trace();
  }
}

void RunOutput::keep_thinned_step(TraceReason reason) {
  for (std::shared_ptr<const Segment>& segment : std::exchange(thinned_step_, {})) {
    gather(std::move(segment), reason);
  }
}

void RunOutput::end_cycle() {
  if (options_.trace_per_cycle && !thinned_step_.empty() && thinner_.keeps_cycle_end()) {
    keep_thinned_step(TraceReason::sampled);
  }
  finish_trace();
}

void RunOutput::finish_trace() {
  if (gathering_.step) {
    last_trace_ = std::exchange(gathering_, {});
    last_trace_unsaved_ = true;
    save_last_trace(may_skip_);
  }
}

void RunOutput::release_last_trace() {
  save_last_trace(may_skip_);
  if (std::exchange(last_trace_unsaved_, false)) {
    ++writer_->skipped_traces;
  }
  last_trace_ = {};
  passes_joined_ = 0;
}

void RunOutput::flush_last_trace() {
  if (!options_.trace_per_cycle) {
    keep_thinned_step(TraceReason::latest);
  }
  // While the disk is failing, each call would hold one more trace in memory.
  save_last_trace(may_skip_ && writer_->is_paused());
}

std::int64_t RunOutput::requested_steps() const {
  return writer_->requested_steps;
}

void RunOutput::begin_request(std::int64_t first_step) {
  finish_trace();
  writer_->requested_steps = 0;
  first_requested_step_ = first_step;
}

void RunOutput::end_request(std::string problem) {
  if (const std::optional<std::int64_t> first_step = std::exchange(first_requested_step_, {})) {
    finish_trace();
    save_last_trace(false);
    background_->post([this, step = *first_step, problem = std::move(problem)] {
      writer_->answer(step, problem);
    });
  }
}

WritingCost RunOutput::cost() const {
  return writer_->cost();
}

void RunOutput::refresh_summary(PendingSummary summary) {
  writer_->set_summary(std::move(summary));
  background_->post([this] { writer_->write_new_summary(); });
}

void RunOutput::withdraw_summary() {
  background_->post([this] { writer_->remove_summary(); });
}

std::promise<void> RunOutput::hold_queue() {
  std::promise<void> hold;
  background_->post([released = hold.get_future().share()] { released.wait(); });
  return hold;
}

void RunOutput::report_to(ProfileData& data) const {
  data.is_thinned = has_thinned_;
  writer_->report_to(data);
}

std::int64_t RunOutput::revision() const {
  return writer_->revision();
}

std::vector<std::filesystem::path> RunOutput::trace_paths() {
  const std::scoped_lock lock(waiting_mutex_);
  std::vector<std::filesystem::path> paths;
  const auto list = [&] { paths = writer_->folder().trace_paths(); };
  background_ ? background_->run_and_wait(list) : list();
  return paths;
}

void RunOutput::close(std::int64_t open_step, std::optional<ProfileData> summary) {
  const std::scoped_lock lock(waiting_mutex_);
  stop_skipping();
  end_request("the run ended first");
  keep_thinned_step(TraceReason::latest);
  release_last_trace();
  if (PendingTrace rest = std::exchange(gathering_, {}); !rest.segments.empty()) {
    if (options_.command && open_step == 0) {
      std::ranges::transform(rest.segments, rest.segments.begin(), without_setup_spans);
    }
    rest.reason = rest.step ? rest.reason : TraceReason::unthinned;
    rest.step = rest.step.value_or(open_step);
    post(std::move(rest));
  }
  if (summary) {
    summary->is_thinned = has_thinned_;
  }
  std::exception_ptr failure;
  background_->run_and_wait([&] { failure = writer_->close(std::move(summary)); });
  background_.reset();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void RunOutput::save_last_trace(bool only_if_room) {
  const std::size_t waiting = writer_->queued_bytes;
  const bool has_room = waiting == 0 || waiting + last_trace_.bytes <= options_.max_queued_bytes;
  if (last_trace_unsaved_ && (has_room || !only_if_room)) {
    last_trace_unsaved_ = false;
    post(last_trace_);
  }
}

void RunOutput::post(PendingTrace trace) {
  trace.metadata = metadata_;
  trace.follows_thinning = has_thinned_;
  writer_->queued_bytes += trace.bytes;
  background_->post([this, trace = std::move(trace)] { writer_->write_trace(trace); });
}

}  // namespace stepscope::detail
