#include "capture/capture.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "capture/process.h"
#include "capture/recorder/clock.h"

namespace stepscope::detail {
namespace {

RunOutputOptions output_options(const ProfilingOptions& options, const RunInfo& run) {
  return {.folder = options.output_dir,
          .worker = options.worker_name.empty() ? run.host + "_" + std::to_string(run.pid)
                                                : options.worker_name,
          .with_traces = options.trace_per != TracePer::none && run.has_events,
          .trace_per_cycle = options.trace_per != TracePer::step,
          .gzip = options.gzip,
          // The other half stays free for the steps that follow, so that their traces are whole.
          .max_queued_bytes = options.max_event_bytes / 2,
          .max_disk_bytes = options.max_disk_bytes};
}

void keep_only_events_of(ProfileData& data, std::int64_t cycle) {
  std::erase_if(data.segments, [&](const auto& segment) { return segment->cycle != cycle; });
}

}  // namespace

Capture::Capture(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models,
                 bool driven, std::int64_t first_step, void (*on_thread_exit)())
    : driven_(driven),
      acc_events_(options.acc_events),
      trace_per_epoch_(options.trace_per == TracePer::epoch),
      fork_generation_(fork_generation()),
      step_num_(first_step),
      plan_(options.schedule),
      recording_(
          options, models,
          [this](std::shared_ptr<const Segment> segment) {
            if (output_) {
              output_->add(std::move(segment));
            }
          },
          on_thread_exit) {
  if (!options.output_dir.empty()) {
    output_.emplace(output_options(options, recording_.run()), collect(false));
  }
}

bool Capture::is_inherited() const {
  return fork_generation_ != fork_generation();
}

std::int64_t Capture::recorded_steps() const {
  if (is_inherited()) {
    return 0;
  }
  const std::scoped_lock lock(mutex_);
  return recording_.recorded_steps();
}

void Capture::begin_step(std::int64_t step, bool on_trial) {
  const auto lock = enter();
  if (!lock) {
    return;
  }
  step_num_ = step;
  in_step_ = !on_trial;
  if (plan_.records()) {
    recording_.open({.type = on_trial ? Mark::Type::open_trial_step : Mark::Type::open_step,
                     .step = step,
                     .cycle = cycle_});
    period_ = on_trial ? Period::trial_step : Period::step;
  }
  if (output_ && driven_ && in_step_) {
    output_->release_last_trace();
  }
}

bool Capture::end_step(bool next_follows) {
  auto lock = enter();
  if (!lock || !std::exchange(in_step_, false)) {
    return false;
  }
  const std::int64_t next_step = plan_.steps_done() + 1;
  ProfilerAction next_action = ProfilerAction::none;
  std::exception_ptr schedule_error;  // The user's, so it is passed on, but the step ends first.
  lock.unlock();
  try {
    next_action = plan_.ask(next_step);
  } catch (...) {
    schedule_error = std::current_exception();
  }
  lock.lock();
  if (!running_) {
    return false;
  }

  const bool saves = plan_.saves();
  last_step_recorded_ = period_.exchange(Period::none) == Period::step;
  plan_.advance(next_action);
  ++step_num_;
  const bool cycle_ends = last_step_recorded_ && (saves || !plan_.records());
  if (last_step_recorded_) {
    recorded_anything_ = true;
    ++whole_steps_recorded_;
    recording_.close(
        {.type = Mark::Type::close_period, .more_follows = next_follows && plan_.records()},
        cycle_ends);
  }
  if (cycle_ends) {
    end_cycle();
  }
  refresh_summary();
  if (schedule_error) {
    std::rethrow_exception(schedule_error);
  }
  return cycle_ends && !recording_.has_failed();
}

void Capture::pause() {
  if (const auto lock = enter(); lock && !in_step_ && period_ != Period::pass) {
    period_ = Period::none;
    recording_.pause();
  }
}

void Capture::end_epoch() {
  pause();
  if (const auto lock = enter(trace_per_epoch_); lock && output_) {
    output_->end_cycle();
  }
}

void Capture::set_collecting(bool collecting) {
  if (const auto lock = enter()) {
    recording_.set_collecting(collecting);
  }
}

void Capture::find_owners() {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (running_) {
    recording_.find_owners();
  }
}

void Capture::set_metadata(std::shared_ptr<const Metadata> metadata) {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  metadata_ = std::move(metadata);
  if (output_) {
    output_->set_metadata(metadata_);
  }
}

void Capture::begin_span(RangeKind kind, std::string_view name) {
  mark_span(Mark::Type::open_span, kind, name);
}

void Capture::end_span(RangeKind kind, std::string_view name) {
  mark_span(Mark::Type::close_span, kind, name);
}

void Capture::begin_validation() {
  if (period_ != Period::none) {
    begin_span(RangeKind::validation, kValidationName);
    return;
  }
  const auto lock = enter();
  if (lock && !in_step_ && (plan_.steps_done() == 0 ? plan_.records() : last_step_recorded_)) {
    recording_.open({.type = Mark::Type::open_pass, .cycle = cycle_});
    period_ = Period::pass;
    recorded_anything_ = true;
  }
}

void Capture::end_validation(bool next_follows) {
  if (period_ != Period::pass) {
    end_span(RangeKind::validation, kValidationName);
  } else if (const auto lock = enter()) {
    period_ = Period::none;
    recording_.close(
        {.type = Mark::Type::close_period, .more_follows = next_follows && plan_.records()}, false);
  }
}

bool Capture::end_recording() {
  const auto lock = enter();
  if (!lock) {
    return false;
  }
  running_ = false;
  if (output_) {
    output_->stop_skipping();
  }
  const Period period = period_.exchange(Period::none);
  const bool unstepped = !driven_ && plan_.steps_done() == 0;
  if (period == Period::step || period == Period::pass) {
    const Mark::Type last_step =
        unstepped ? Mark::Type::close_unstepped : Mark::Type::close_if_busy;
    recording_.close({.type = period == Period::step ? last_step : Mark::Type::close_period}, true);
  }
  recording_.finish();
  const bool recorded_without_steps = unstepped && period == Period::step;
  recorded_anything_ = recorded_anything_ || recorded_without_steps;
  const bool cycle_ends =
      recorded_without_steps || recording_.recorded_steps() > steps_before_cycle_;
  if (cycle_ends) {
    end_cycle();
  }
  return cycle_ends && !recording_.has_failed();
}

void Capture::close_files() {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (output_ && !std::exchange(files_closed_, true)) {
    output_->close(step_num_, collect(false));
  }
}

std::shared_ptr<ProfileData> Capture::snapshot(SnapshotOptions options) const {
  if (is_inherited()) {
    return std::make_shared<ProfileData>(ProfileData{
        .run = recording_.run(),
        .why_empty = "this is a forked child, and the profile belongs to the parent process"});
  }
  const std::scoped_lock lock(mutex_);
  auto data = std::make_shared<ProfileData>(acc_events_ || options.whole_run
                                                ? collect(options.with_events)
                                                : collect_latest_cycle(options));
  if (options.announcing && !options.whole_run) {
    keep_only_events_of(*data, cycle_ - 1);
  }
  if (output_) {
    output_->report_to(*data);
  }
  return data;
}

std::vector<std::filesystem::path> Capture::trace_files() {
  if (is_inherited() || !output_) {
    return {};
  }
  {
    const std::scoped_lock lock(mutex_);
    output_->flush_last_trace();
  }
  return output_->trace_paths();
}

std::unique_lock<std::mutex> Capture::enter(bool wanted) const {
  if (!wanted || !is_running()) {
    return {};
  }
  std::unique_lock lock(mutex_);
  if (!running_) {
    return {};
  }
  recording_.check_thread();
  return lock;
}

void Capture::mark_span(Mark::Type type, RangeKind kind, std::string_view name) {
  if (const auto lock = enter(period_ != Period::none); lock && recording_.is_observing()) {
    recording_.mark({.type = type, .span = kind, .name = std::string(name)});
  }
}

void Capture::end_cycle() {
  if (!acc_events_) {
    ended_cycle_ = recording_.end_cycle();
    ended_cycle_steps_ = recording_.recorded_steps() - steps_before_cycle_;
  }
  ++cycle_;
  steps_before_cycle_ = recording_.recorded_steps();
  if (output_ && !trace_per_epoch_) {
    output_->end_cycle();
  }
}

void Capture::refresh_summary() {
  if (!output_ || recording_.recorded_steps() == steps_in_summary_) {
    return;
  }
  const std::int64_t start_ns = Clock::steady_now();
  if (start_ns < next_summary_ns_) {
    return;
  }
  steps_in_summary_ = recording_.recorded_steps();
  auto data = std::make_shared<ProfileData>(collect(false));
  output_->report_to(*data);
  output_->refresh_summary(std::move(data));

  // Copying a large table takes a while, so then it is done less often.
  constexpr std::int64_t kShortestIntervalNs = 2'000'000'000;
  constexpr std::int64_t kIntervalPerCost = 1000;
  const std::int64_t cost_ns = Clock::steady_now() - start_ns;
  summary_cost_ns_ += cost_ns;
  next_summary_ns_ = start_ns + std::max(kShortestIntervalNs, kIntervalPerCost * cost_ns);
}

ProfileData Capture::collect(bool with_events, Cycles cycles) const {
  ProfileData data;
  recording_.copy_to(data, with_events, cycles);
  data.metadata = metadata_;
  // Stopping in the middle of a step records one more than have ended.
  data.steps = plan_.steps_done() + (data.recorded_steps > whole_steps_recorded_ ? 1 : 0);
  data.cost_ns += summary_cost_ns_;
  data.why_empty = why_empty();
  return data;
}

ProfileData Capture::collect_latest_cycle(SnapshotOptions options) const {
  ProfileData data = collect(options.with_events, Cycles::open);
  data.recorded_steps -= steps_before_cycle_;
  // A cycle takes over with its first whole step, so a loop that ends as one begins loses nothing.
  const bool shows_ended_cycle = cycle_ > 0 && data.recorded_steps == 0;
  if (shows_ended_cycle) {
    data.entries = ended_cycle_.entries;
    data.phases = ended_cycle_.phases;
    data.recorded_steps = ended_cycle_steps_;
  }
  const std::int64_t cycle = shows_ended_cycle ? cycle_ - 1 : cycle_;
  keep_only_events_of(data, cycle);
  data.omits_earlier_cycles = cycle > 0;
  return data;
}

std::string Capture::why_empty() const {
  if (recording_.is_observing() && recording_.run().engine == "kineto") {
    return "there is nothing yet, because the kineto engine reports only finished cycles";
  }
  if (recorded_anything_ || period_ != Period::none) {
    return "no operator ran in the recorded time, validation aside";
  }
  return plan_.why_nothing_recorded();
}

}  // namespace stepscope::detail
