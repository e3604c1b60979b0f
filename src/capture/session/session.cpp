#include "capture/session/session.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/resident_memory.h"
#include "capture/session/options.h"
#include "capture/session/process.h"

namespace stepscope::detail {

Session::Session(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models,
                 bool driven, std::int64_t first_step, void (*on_thread_exit)())
    : driven_(driven),
      finds_steps_(options.run_command != nullptr),
      acc_events_(options.acc_events),
      trace_per_epoch_(options.trace_per == TracePer::epoch),
      reads_each_cycle_(options.on_trace_ready || !options.acc_events),
      has_nvtx_(options.nvtx),
      fork_generation_(fork_generation()),
      memory_steps_(options.memory_steps),
      step_num_(first_step),
      publisher_(options, *this),
      plan_(options.schedule, options.overhead_budget.has_value(),
            finds_steps_ ? kDetailedSteps : 0),
      sources_(
          options, models,
          [this](std::shared_ptr<const Segment> segment) {
            publisher_.with_output([&](RunOutput& output) { output.add(std::move(segment)); });
          },
          on_thread_exit),
      samples_(options),
      overhead_(options, sources_, samples_, publisher_) {
  const std::scoped_lock lock(mutex_);
  publisher_.open(options, sources_.run());
  overhead_.add_start(Clock::steady_now() - start_ns_);
}

Session::~Session() {
  std::unique_lock lock(mutex_);
  running_ = false;
  lock.unlock();
  publisher_.stop_watching();
}

bool Session::is_inherited() const {
  return fork_generation_ != fork_generation();
}

std::int64_t Session::recorded_steps() const {
  if (is_inherited()) {
    return 0;
  }
  const std::scoped_lock lock(mutex_);
  return sources_.recorded_steps();
}

void Session::begin_step(std::int64_t step, bool on_trial) {
  const std::int64_t entered_ns = clock_.now();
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
    sources_.open({.type = on_trial ? Mark::Type::open_trial_step : Mark::Type::open_step,
                   .step = step,
                   .cycle = cycles_.current()});
    period_ = on_trial ? Period::trial_step : Period::step;
  } else if (plan_.warms_up()) {
    sources_.prepare();
  }
  if (driven_ && in_step_ && std::exchange(output_holds_trace_, false)) {
    tell_output(&RunOutput::release_last_trace);
  }
  samples_.begin_step(plan_.records());
  const std::int64_t now_ns = clock_.now();
  timer_.begin_step(now_ns);
  overhead_.add_idle(plan_.records() ? 0 : now_ns - entered_ns);
}

bool Session::end_step(bool next_follows) {
  const std::int64_t end_ns = clock_.now();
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
  const bool cycle_ends = advance(next_action, end_ns, next_follows);
  if (schedule_error) {
    std::rethrow_exception(schedule_error);
  }
  return cycle_ends && !sources_.has_failed();
}

void Session::pause() {
  if (const auto lock = enter(); lock && !in_step_ && period_ != Period::pass) {
    period_ = Period::none;
    timer_.cancel_step();
    samples_.leave_step();
    nvtx_.end_step();
    sources_.pause();
  }
}

void Session::end_epoch() {
  pause();
  if (const auto lock = enter(trace_per_epoch_); lock) {
    output_holds_trace_ = true;
    tell_output(&RunOutput::end_cycle);
  }
}

void Session::charge_callback(std::int64_t time_ns) {
  if (is_running()) {
    const std::scoped_lock lock(mutex_);
    overhead_.add_callback(time_ns);
  }
}

void Session::set_collecting(bool collecting) {
  if (const auto lock = enter()) {
    sources_.set_collecting(collecting);
  }
}

void Session::add_system_sample(StepLog::SystemSample sample) {
  if (const auto lock = enter()) {
    timer_.log().system.add(std::move(sample));
  }
}

void Session::find_owners() {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (running_) {
    sources_.find_owners();
  }
}

void Session::set_metadata(std::shared_ptr<const Metadata> metadata) {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  metadata_ = std::move(metadata);
  tell_output([metadata = metadata_](RunOutput& output) { output.set_metadata(metadata); });
}

void Session::begin_span(RangeKind kind, std::string_view name) {
  if (is_running()) {
    samples_.begin_span(kind, name);
  }
  if (name == kCheckpointPhase) {
    time_checkpoint(true);
  }
  mark_span(Mark::Type::open_span, kind, name);
}

void Session::end_span(RangeKind kind, std::string_view name) {
  mark_span(Mark::Type::close_span, kind, name);
  if (name == kCheckpointPhase) {
    time_checkpoint(false);
  }
  if (is_running()) {
    samples_.end_span(kind);
  }
}

void Session::begin_validation() {
  begin_span(RangeKind::validation, kValidationName);
  const auto lock = enter();
  if (!lock) {
    return;
  }
  timer_.begin_validation(clock_.now());
  // A pass can cost as much as thousands of steps, and a budget cannot know that beforehand.
  if (overhead_.has_budget()) {
    sources_.set_skipping(period_ != Period::none);
  } else if (period_ == Period::none && !in_step_ &&
             (plan_.steps_done() == 0 ? plan_.records() : last_step_recorded_)) {
    sources_.open({.type = Mark::Type::open_pass, .cycle = cycles_.current()});
    period_ = Period::pass;
    recorded_anything_ = output_holds_trace_ = true;
  }
  sources_.end_warm_up();  // A pass may be far longer than a step, and would fill the window.
}

void Session::end_validation(bool next_follows) {
  if (period_ != Period::pass) {
    end_span(RangeKind::validation, kValidationName);
  }
  const auto lock = enter();
  if (!lock) {
    return;
  }
  nvtx_.end_span(kValidationName);
  samples_.end_span(RangeKind::validation);
  timer_.end_validation(std::max<std::int64_t>(step_num_ - (in_step_ ? 0 : 1), 0), clock_.now());
  sources_.set_skipping(false);
  if (period_ == Period::pass) {
    period_ = Period::none;
    sources_.close(
        {.type = Mark::Type::close_period, .more_follows = next_follows && plan_.records()}, false);
  }
}

bool Session::end_recording() {
  const auto lock = enter();
  if (!lock) {
    return false;
  }
  running_ = false;
  timer_.end_run(clock_.now());
  last_peak_resident_bytes_ = peak_resident_bytes();
  look_for_gpu();
  nvtx_.end_all();
  publisher_.with_output([](RunOutput& output) { output.stop_skipping(); });
  const Period period = period_.exchange(Period::none);
  const bool unstepped = !driven_ && plan_.steps_done() == 0;
  if (period == Period::step || period == Period::pass) {
    const Mark::Type last_step =
        unstepped ? Mark::Type::close_unstepped : Mark::Type::close_if_busy;
    sources_.close({.type = period == Period::step ? last_step : Mark::Type::close_period}, true);
  }
  if (period == Period::stretch) {
    // If another profiler has taken over, a set-up is no result by itself.
    const bool has_requests = plan_.steps_done() > 0 && timer_.log().other.teardown_ns == 0;
    has_requests ? sources_.close({.type = Mark::Type::close_stretch}, true) : sources_.discard();
  }
  sources_.finish();
  samples_.stop();
  const bool recorded_without_steps = unstepped && period == Period::step;
  recorded_anything_ = recorded_anything_ || recorded_without_steps;
  const bool cycle_ends = recorded_without_steps || cycles_.has_steps(sources_.recorded_steps());
  if (cycle_ends) {
    end_cycle();
  }
  return cycle_ends && !sources_.has_failed();
}

void Session::close_files() {
  if (is_inherited()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(files_closed_, true)) {
    samples_.join();
    publisher_.close(is_interrupted_ ? RunState::interrupted : RunState::finished, step_num_);
  }
}

std::shared_ptr<ProfileData> Session::snapshot(SnapshotOptions options) const {
  if (is_inherited()) {
    return std::make_shared<ProfileData>(ProfileData{
        .run = sources_.run(),
        .why_empty = "this is a forked child, and the profile belongs to the parent process"});
  }
  if (options.with_events) {
    samples_.flush();
  }
  const std::scoped_lock lock(mutex_);
  const auto data = std::make_shared<ProfileData>();
  const bool is_whole = acc_events_ || options.whole_run;
  copy_to(*data, options.with_events, is_whole ? Cycles::all : Cycles::open).move_to(*data);
  if (!is_whole) {
    cycles_.keep_only_latest(*data);
  }
  if (options.announcing && !options.whole_run) {
    CycleTracker::keep_only_events_of(*data, cycles_.current() - 1);
  }
  data->is_one_cycle =
      data->omits_earlier_cycles || (options.announcing && running_ && !options.whole_run);
  publisher_.report_to(*data);
  data->device = device_activity_of(data->segments);
  return data;
}

Profile Session::job_profile() const {
  const JobExchange* job = publisher_.job();
  if (job == nullptr || sources_.run().rank != 0 || is_inherited()) {
    throw std::logic_error(job != nullptr
                               ? "stepscope: only rank 0's own process has the job's profile"
                               : "stepscope: job_profile() needs the store option; on a shared "
                                 "disk, load() the folder");
  }
  return job->job_profile(*snapshot({.with_events = false, .whole_run = true}));
}

std::vector<std::filesystem::path> Session::trace_files() {
  if (is_inherited() || !publisher_.has_output()) {
    return {};
  }
  {
    const std::scoped_lock lock(mutex_);
    sources_.wait_for_device();
    publisher_.with_output([](RunOutput& output) { output.flush_last_trace(); });
  }
  return publisher_.trace_paths();
}

Progress Session::progress() const {
  return {.steps = plan_.steps_done(),
          .recorded_steps = sources_.recorded_steps(),
          .ranges = sources_.observed_ranges()};
}

std::unique_lock<std::mutex> Session::lock_while_running() const {
  // `close_files` holds the lock while it waits for the caller's thread, so this must not block.
  std::unique_lock lock(mutex_, std::defer_lock);
  while (running_ && !lock.try_lock()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return running_ ? std::move(lock) : std::unique_lock<std::mutex>();
}

std::unique_lock<std::mutex> Session::enter(bool wanted) const {
  auto lock = wanted ? enter_from_any_thread() : std::unique_lock<std::mutex>();
  if (lock) {
    sources_.check_thread();
  }
  return lock;
}

std::unique_lock<std::mutex> Session::enter_from_any_thread() const {
  if (!is_running()) {
    return {};
  }
  std::unique_lock lock(mutex_);
  return running_ ? std::move(lock) : std::unique_lock<std::mutex>();
}

void Session::mark_span(Mark::Type type, RangeKind kind, std::string_view name) {
  const bool is_recorded = period_ != Period::none;
  const auto lock = enter(is_recorded || has_nvtx_);
  if (lock && has_nvtx_ && kind != RangeKind::hook) {
    type == Mark::Type::open_span ? nvtx_.begin_span(name) : nvtx_.end_span(name);
  }
  if (lock && is_recorded && sources_.is_observing()) {
    sources_.mark({.type = type, .span = kind, .name = std::string(name)});
  }
}

bool Session::advance(ProfilerAction next_action, std::int64_t end_ns, bool next_follows) {
  const std::int64_t entered_ns = finds_steps_ ? clock_.now() : end_ns;
  const bool saves = plan_.saves();
  const bool was_requested = plan_.is_requested();
  last_step_recorded_ = period_.exchange(Period::none) == Period::step;
  const auto first_trace_hold = last_step_recorded_ ? publisher_.hold_first_trace() : std::nullopt;
  const StepTime time = timer_.end_step(step_num_++, end_ns);
  compiles_.end_step(step_num_ - 1, end_ns - time.whole_ns, end_ns);
  const std::int64_t time_ns = time.less_validation_ns();
  if (!finds_steps_) {
    samples_.end_step();
  }
  samples_.count_step(time_ns);
  // A step that was found too late to be recorded whole passes its turn on.
  const bool is_owed = finds_steps_ && plan_.records() && !last_step_recorded_;
  const bool picked = overhead_.picks_next(
      {.time_ns = time_ns, .recorded = last_step_recorded_, .requested = was_requested}, step_num_);
  plan_.advance(next_action, picked || is_owed, was_requested ? 0 : publisher_.requested_steps());

  const bool request_turns = was_requested != plan_.is_requested();
  const bool cycle_ends = last_step_recorded_ && (saves || !plan_.records());
  if (last_step_recorded_) {
    recorded_anything_ = output_holds_trace_ = true;
    ++whole_steps_recorded_;
    look_for_gpu();
    publisher_.with_output([&](RunOutput& output) {
      output.describe_step(
          {.number = step_num_ - 1, .time_ns = time_ns, .has_validation = time.validation_ns > 0});
    });
    sources_.close({.type = Mark::Type::close_period,
                    .more_follows = finds_steps_ || (next_follows && plan_.records()),
                    .time_ns = finds_steps_ ? std::optional(end_ns) : std::nullopt},
                   cycle_ends || request_turns);
  }
  if (!next_follows || !(plan_.warms_up() || plan_.records())) {
    sources_.end_warm_up();
  }
  if (plan_.steps_done() <= memory_steps_) {
    sources_.limit_memory(plan_.steps_done(), false);
  }
  (cycle_ends && reads_each_cycle_) || request_turns ? sources_.wait_for_device()
                                                     : sources_.poll_device();
  if (cycle_ends) {
    end_cycle();
  }
  if (request_turns) {
    tell_of_capture(was_requested);
  }
  overhead_.add_idle(last_step_recorded_ ? 0 : clock_.now() - entered_ns);
  publisher_.end_step(entered_ns, time_ns, sources_.recorded_steps());
  return cycle_ends;
}

void Session::tell_of_capture(bool was_requested) {
  publisher_.with_output([&](RunOutput& output) {
    was_requested ? output.end_request() : output.begin_request(step_num_);
  });
}

void Session::time_checkpoint(bool begins) {
  if (const auto lock = enter()) {
    begins ? timer_.begin_checkpoint(clock_.now()) : timer_.end_checkpoint(clock_.now());
  }
}

void Session::end_cycle() {
  cycles_.end_cycle(acc_events_ ? ProfileData() : sources_.end_cycle(), sources_.recorded_steps());
  if (!trace_per_epoch_) {
    tell_output(&RunOutput::end_cycle);
  }
}

void Session::tell_output(std::function<void(RunOutput&)> action) {
  if (publisher_.has_output()) {
    sources_.after_segments([this, action = std::move(action)] { publisher_.with_output(action); });
  }
}

RowSnapshot Session::copy_to(ProfileData& data, bool with_events, Cycles cycles) const {
  RowSnapshot rows = sources_.copy_to(data, with_events, cycles);
  data.metadata = metadata_;
  // Stopping in the middle of a step records one more than have ended.
  data.steps = plan_.steps_done() + (data.recorded_steps > whole_steps_recorded_ ? 1 : 0);
  if (finds_steps_ && data.steps == 0) {
    rows.forget_setup();
  }
  data.step_log = timer_.log();
  report_throughput_to(data);
  data.compiler = compiles_.log();
  data.step_rule = step_rule_;
  data.as_of_ns = Clock::unix_now() - sources_.run().unix_offset_ns;
  if (was_rationed_ && plan_.steps_done() == 0) {
    data.notices.emplace_back(
        "to stay within the budget, operators were recorded for only a part of the run");
  }
  if (lacks_some_validation_) {
    data.notices.emplace_back(
        "to stay within the budget, operators were recorded for only a part of validation");
  }
  samples_.report_to(data);
  overhead_.report_to(data);
  if (const JobExchange* job = publisher_.job()) {
    job->report_to(data);
  }
  data.why_empty = why_empty();
  return rows;
}

std::string Session::why_empty() const {
  if (sources_.is_observing() && uses_kineto(sources_.run())) {
    return "there is nothing yet, because the kineto engine reports only finished cycles";
  }
  if (recorded_anything_ || period_ != Period::none) {
    return "no operator ran in the recorded time, validation aside";
  }
  return plan_.why_nothing_recorded();
}

}  // namespace stepscope::detail
