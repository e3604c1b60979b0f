#include "capture/capture.h"

#include <algorithm>
#include <exception>
#include <future>
#include <optional>
#include <stdexcept>
#include <utility>

#include "capture/options.h"
#include "capture/process.h"
#include "capture/recorder/clock.h"

namespace stepscope::detail {
namespace {

RunOutputOptions output_options(const ProfilingOptions& options, const RunInfo& run,
                                const JobExchange* job) {
  return {.folder = options.output_dir,
          .worker = worker_name_or_default(options.worker_name),
          .with_traces = options.trace_per != TracePer::none && run.has_events,
          .trace_per_cycle = options.trace_per != TracePer::step,
          .thins_traces = options.thin_traces && !options.schedule,
          .gzip = options.gzip,
          // The other half stays free for the steps that follow, so that their traces are whole.
          .max_queued_bytes = options.max_event_bytes / 2,
          .max_disk_bytes = options.max_disk_bytes,
          .clock_offset = [job] { return job != nullptr ? job->aligned_clock() : 0; },
          .command = options.run_command};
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
      reads_each_cycle_(options.on_trace_ready || !options.acc_events),
      has_nvtx_(options.nvtx),
      is_injected_(options.run_command != nullptr),
      fork_generation_(fork_generation()),
      step_num_(first_step),
      plan_(options.schedule, options.overhead_budget.has_value()),
      recording_(
          options, models,
          [this](std::shared_ptr<const Segment> segment) {
            if (output_) {
              output_->add(std::move(segment));
            }
          },
          on_thread_exit),
      spending_(options, recording_),
      summaries_(spending_.has_budget()) {
  if (options.store) {
    job_.emplace(options);
  }
  if (!options.output_dir.empty()) {
    auto first = is_injected_ ? nullptr : std::make_shared<ProfileData>(summary(RunState::running));
    output_.emplace(output_options(options, recording_.run(), job_ ? &*job_ : nullptr),
                    recording_.run(), std::move(first));
  }
  if (job_) {
    job_->start(output_ ? output_->folder() : "",
                output_ ? output_->worker() : worker_name_or_default(options.worker_name));
  }
  if (output_ && is_injected_) {
    save_requests_.emplace(*options.run_command, output_->worker());
  }
  summaries_.note_taken(meter_.now(), 0, progress());
  spending_.add_start(Clock::steady_now() - start_ns_);
  if (output_ || job_) {
    const std::scoped_lock lock(mutex_);  // Its first tick must find it in place.
    // A signal waits for the answer to a request, so requests are looked for more often.
    watcher_.emplace([this] { refresh_overdue_summary(); },
                     std::chrono::milliseconds(is_injected_ ? 100 : 250));
  }
}

Capture::~Capture() {
  const std::scoped_lock lock(mutex_);
  running_ = false;  // So that the watcher posts nothing more to itself while it ends.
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
  const std::int64_t entered_ns = meter_.now();
  const auto lock = enter();
  if (!lock) {
    return;
  }
  step_num_ = step;
  in_step_ = !on_trial;
  if (has_nvtx_) {
    nvtx_.begin_step(step);
  }
  if (plan_.records()) {
    recording_.open({.type = on_trial ? Mark::Type::open_trial_step : Mark::Type::open_step,
                     .step = step,
                     .cycle = cycle_});
    period_ = on_trial ? Period::trial_step : Period::step;
  }
  if (driven_ && in_step_) {
    tell_output(&RunOutput::release_last_trace);
  }
  const std::int64_t now_ns = meter_.now();
  meter_.begin_step(now_ns);
  spending_.add_idle(plan_.records() ? 0 : now_ns - entered_ns);
}

bool Capture::end_step(bool next_follows) {
  const std::int64_t end_ns = meter_.now();
  auto lock = enter();
  if (!lock || !std::exchange(in_step_, false)) {
    return false;
  }
  nvtx_.end_step();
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
  // The first trace waits for the summary, so that a killed run never has traces but no table.
  std::optional<std::promise<void>> hold;
  if (output_ && period_ == Period::step && !summaries_.has_recorded_step()) {
    hold = output_->hold_queue();
  }
  const bool cycle_ends = advance(next_action, end_ns, next_follows);
  if (watcher_ && summaries_.is_due(end_ns, last_step_ns_, recording_.recorded_steps())) {
    refresh_summary();
  }
  if (schedule_error) {
    std::rethrow_exception(schedule_error);
  }
  return cycle_ends && !recording_.has_failed();
}

void Capture::pause() {
  if (const auto lock = enter(); lock && !in_step_ && period_ != Period::pass) {
    period_ = Period::none;
    meter_.cancel_step();
    nvtx_.end_step();
    recording_.pause();
  }
}

void Capture::end_epoch() {
  pause();
  if (const auto lock = enter(trace_per_epoch_); lock) {
    tell_output(&RunOutput::end_cycle);
  }
}

void Capture::charge_callback(std::int64_t time_ns) {
  if (is_running()) {
    const std::scoped_lock lock(mutex_);
    spending_.add_callback(time_ns);
  }
}

void Capture::set_collecting(bool collecting) {
  if (const auto lock = enter()) {
    recording_.set_collecting(collecting);
  }
}

void Capture::add_system_sample(StepLog::SystemSample sample) {
  if (const auto lock = enter()) {
    meter_.add_system_sample(std::move(sample));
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
  begin_span(RangeKind::validation, kValidationName);
  const auto lock = enter();
  if (!lock) {
    return;
  }
  meter_.begin_validation();
  // A pass can cost as much as thousands of steps, and a budget cannot know that beforehand.
  if (spending_.has_budget()) {
    recording_.set_skipping(period_ != Period::none);
  } else if (period_ == Period::none && !in_step_ &&
             (plan_.steps_done() == 0 ? plan_.records() : last_step_recorded_)) {
    recording_.open({.type = Mark::Type::open_pass, .cycle = cycle_});
    period_ = Period::pass;
    recorded_anything_ = true;
  }
}

void Capture::end_validation(bool next_follows) {
  if (period_ != Period::pass) {
    end_span(RangeKind::validation, kValidationName);
  }
  const auto lock = enter();
  if (!lock) {
    return;
  }
  nvtx_.end_span(kValidationName);
  meter_.end_validation(std::max<std::int64_t>(step_num_ - (in_step_ ? 0 : 1), 0));
  recording_.set_skipping(false);
  if (period_ == Period::pass) {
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
  nvtx_.end_all();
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
  if (std::exchange(files_closed_, true)) {
    return;
  }
  watcher_.reset();
  const RunState state = is_interrupted_ ? RunState::interrupted : RunState::finished;
  if (job_) {
    job_->close(std::make_shared<ProfileData>(summary(state)));
  }
  if (output_) {
    ProfileData last = collect(false);  // The output adds its own part, once it has written all.
    last.status.state = state;
    const bool is_helper = is_injected_ && last.steps == 0 && last.entries.empty();
    output_->close(step_num_, is_helper ? std::nullopt : std::optional(std::move(last)));
  }
  save_requests_.reset();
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
  data->device = device_activity_of(data->segments);
  return data;
}

Profile Capture::job_profile() const {
  if (!job_ || recording_.run().rank != 0 || is_inherited()) {
    throw std::logic_error(job_ ? "stepscope: only rank 0's own process has the job's profile"
                                : "stepscope: job_profile() needs the store option; on a shared "
                                  "disk, load() the folder");
  }
  return job_->job_profile(*snapshot({.with_events = false, .whole_run = true}));
}

std::vector<std::filesystem::path> Capture::trace_files() {
  if (is_inherited() || !output_) {
    return {};
  }
  {
    const std::scoped_lock lock(mutex_);
    recording_.wait_for_device();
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
  const bool is_recorded = period_ != Period::none;
  const auto lock = enter(is_recorded || has_nvtx_);
  if (lock && has_nvtx_ && kind != RangeKind::hook) {
    type == Mark::Type::open_span ? nvtx_.begin_span(name) : nvtx_.end_span(name);
  }
  if (lock && is_recorded && recording_.is_observing()) {
    recording_.mark({.type = type, .span = kind, .name = std::string(name)});
  }
}

bool Capture::advance(ProfilerAction next_action, std::int64_t end_ns, bool next_follows) {
  const bool saves = plan_.saves();
  const bool was_requested = plan_.is_requested();
  last_step_recorded_ = period_.exchange(Period::none) == Period::step;
  const bool has_validation = meter_.step_has_validation();
  const std::int64_t time_ns = last_step_ns_ = meter_.end_step(step_num_++, end_ns);
  const bool picked = spending_.picks_next(
      {.time_ns = time_ns, .recorded = last_step_recorded_, .requested = was_requested}, step_num_,
      writing_cost());
  plan_.advance(next_action, picked, output_ && !was_requested ? output_->requested_steps() : 0);

  const bool request_turns = was_requested != plan_.is_requested();
  const bool cycle_ends = last_step_recorded_ && (saves || !plan_.records());
  if (last_step_recorded_) {
    recorded_anything_ = true;
    ++whole_steps_recorded_;
    if (output_) {
      output_->describe_step(
          {.number = step_num_ - 1, .time_ns = time_ns, .has_validation = has_validation});
    }
    recording_.close(
        {.type = Mark::Type::close_period, .more_follows = next_follows && plan_.records()},
        cycle_ends || request_turns);
  }
  (cycle_ends && reads_each_cycle_) || request_turns ? recording_.wait_for_device()
                                                     : recording_.poll_device();
  if (cycle_ends) {
    end_cycle();
  }
  if (output_ && request_turns) {
    was_requested ? output_->end_request() : output_->begin_request(step_num_);
  }
  spending_.add_idle(last_step_recorded_ ? 0 : meter_.now() - end_ns);
  return cycle_ends;
}

void Capture::end_cycle() {
  if (!acc_events_) {
    ended_cycle_ = recording_.end_cycle();
    ended_cycle_steps_ = recording_.recorded_steps() - steps_before_cycle_;
  }
  ++cycle_;
  steps_before_cycle_ = recording_.recorded_steps();
  if (!trace_per_epoch_) {
    tell_output(&RunOutput::end_cycle);
  }
}

/// In its turn among the steps, which may still be waiting for their device work.
void Capture::tell_output(void (RunOutput::*action)()) {
  if (output_) {
    recording_.after_segments([output = &*output_, action] { (output->*action)(); });
  }
}

WritingCost Capture::writing_cost() const {
  WritingCost cost = output_ ? output_->cost() : WritingCost{};
  cost.total_ns += watcher_cpu_ns_ + (job_ ? job_->background_ns() : 0);
  return cost;
}

ProfileData Capture::collect(bool with_events, Cycles cycles) const {
  ProfileData data;
  collect_all_but_rows(data, with_events, cycles).move_to(data);
  return data;
}

RowSnapshot Capture::collect_all_but_rows(ProfileData& data, bool with_events,
                                          Cycles cycles) const {
  RowSnapshot rows = recording_.copy_all_but_rows(data, with_events, cycles);
  data.metadata = metadata_;
  // Stopping in the middle of a step records one more than have ended.
  data.steps = plan_.steps_done() + (data.recorded_steps > whole_steps_recorded_ ? 1 : 0);
  data.step_log = meter_.log();
  spending_.report_to(data, writing_cost());
  if (job_) {
    job_->report_to(data);
  }
  data.why_empty = why_empty();
  data.as_of_ns = Clock::unix_now() - recording_.run().unix_offset_ns;
  return rows;
}

ProfileData Capture::collect_latest_cycle(SnapshotOptions options) const {
  ProfileData data = collect(options.with_events, Cycles::open);
  data.recorded_steps -= steps_before_cycle_;
  // A cycle takes over with its first whole step, so a loop that ends as one begins loses nothing.
  const bool shows_ended_cycle = cycle_ > 0 && data.recorded_steps == 0;
  if (shows_ended_cycle) {
    data.entries = ended_cycle_.entries;
    data.key_storage = ended_cycle_.key_storage;
    data.losses.unkeyed_calls = ended_cycle_.losses.unkeyed_calls;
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
