#include "capture/flight/flight.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "capture/flight/collective_table.h"
#include "capture/job/rank.h"
#include "capture/operators/collective_observer.h"
#include "capture/operators/flight_observer.h"
#include "capture/operators/refusals.h"
#include "capture/session/options.h"
#include "flight/wording.h"

namespace stepscope::detail {
namespace {

/// The fork generation in which one is running. Under `fork_safe_mutex`.
constinit std::optional<std::uint32_t> running_in;

void claim_process() {
  const std::scoped_lock lock(fork_safe_mutex());
  if (std::exchange(running_in, fork_generation()) == fork_generation()) {
    throw std::logic_error(
        "stepscope: a flight recorder is already running in this process, and only one can");
  }
}

void release_process() {
  const std::scoped_lock lock(fork_safe_mutex());
  running_in.reset();
}

constinit std::atomic<std::int64_t> injected_cost_ns{0};

/// Under `fork_safe_mutex`.
std::shared_ptr<Flight>& injected_flight() {
  static auto* const flight = new std::shared_ptr<Flight>;  // Never destroyed: it is used in exit.
  return *flight;
}

FlightFileOptions file_options(const FlightRecorderOptions& options, RankInJob place,
                               const std::string& command_id, std::int64_t start_ns) {
  // The program may change its folder later.
  std::error_code unknown;
  const std::filesystem::path folder = std::filesystem::absolute(options.output_dir, unknown);
  return {.folder = unknown ? options.output_dir : folder,
          .worker = worker_name_or_default(options.worker_name),
          .ring_bytes = options.ring_bytes,
          .steps_before = options.steps_before,
          .run = {.host = host_name(),
                  .pid = ::getpid(),
                  .rank = place.rank,
                  .has_shapes = options.record_shapes,
                  .start_ns = start_ns,
                  .unix_offset_ns = Clock::unix_now() - start_ns,
                  .world_size = place.world_size,
                  .command_id = command_id,
                  .job_id = find_job_id()},
          .owns_name = !command_id.empty()};
}

}  // namespace

Flight::Flight(const FlightRecorderOptions& options, std::optional<InjectedFlight> injected)
    : wants_device_(options.activities.contains(ProfilerActivity::cuda)),
      address_{.store = options.store, .place = find_rank(options.rank, options.world_size)},
      options_(options),
      injected_(std::move(injected)),
      first_file_(file_options(options, address_.place, injected_ ? injected_->command_id : "",
                               clock_.now())),
      keeper_(first_file_) {
  observe_collectives();
  claim_process();
  // Even without a ring, since the signal would otherwise end the process.
  if (options.save_on_signal) {
    signal_.emplace(*options.save_on_signal);
  }
  is_recording_ = true;
  // Under `stepscope run`, the profiler records the first steps.
  want_flight_operators(OperatorReason::first_steps, !injected_);
  marks_.set_position({});
  if (!injected_) {
    need_ring();
  }
  marks_.watch(clock_.now(), current_thread_id());
  const auto catch_up = [this](std::int64_t time_ns) {
    if (const auto recorded = device()) {
      recorded->catch_up(time_ns);
    }
  };
  const std::scoped_lock lock(saver_mutex_);
  saver_.emplace(
      options.max_incidents,
      IncidentSaver::Client{.heartbeat = [this] { beat(); },
                            .catch_up = catch_up,
                            .recent_samples = [this] { return stacks_.recent_samples(); }});
  watchdog_.emplace(WatchdogOptions{.folder = first_file_.folder,
                                    .sample_rate = options.sample_rate,
                                    .min_extra_ns = std::llround(
                                        1e9 * std::min(options.min_extra_time.count(), 1e6))},
                    marks_.loop(), stacks_, static_cast<Watchdog::Watched&>(*this));
}

void Flight::beat() {
  if (const std::scoped_lock lock(keeper_mutex_); keeper_.has_tried()) {
    keeper_.tend(clock_.now());
  }
  if (const auto recorded = device()) {
    recorded->copy_new();
  }
  // `stop` holds the lock while it waits for this thread.
  if (const std::shared_lock lock(saver_mutex_, std::try_to_lock);
      lock && injected_ && saver_ && watchdog_) {
    injected_cost_ns = saver_->cost_ns() + watchdog_->cost_ns() + stacks_.naming_ns();
  }
}

void Flight::need_ring() {
  if (has_ring_) {
    return;
  }
  // `stop` must not pass in between, or the ring would be left.
  const std::scoped_lock lock(keeper_mutex_);
  bool is_wanted = false;
  mark([&](FlightMarks& /*marks*/) { is_wanted = !keeper_.has_tried(); });
  if (is_wanted) {
    keeper_.tend(clock_.now());
    use_new_ring();
  }
}

void Flight::use_new_ring() {
  std::shared_ptr<FlightRing> ring = keeper_.take_new();
  if (!ring) [[likely]] {
    return;
  }
  mark([&](FlightMarks& marks) {
    ring_ = std::move(ring);
    has_ring_ = true;
    if (device_) {
      device_->switch_to(ring_);
    } else if (std::exchange(wants_device_, false)) {
      open_device();
    }
    attach_flight_ring(ring_, options_.record_shapes);
    marks.switch_to(ring_);
    stacks_.switch_to(ring_);
    mirror_collectives(ring_);
    if (injected_) {
      injected_->on_ring(ring_->file().path());
    }
  });
}

void Flight::join_job(JobAddress address) {
  const std::scoped_lock lock(keeper_mutex_);
  keeper_.set_rank(address.place.rank, address.place.world_size);
  mark([&](FlightMarks& /*marks*/) { address_ = std::move(address); });
}

std::shared_ptr<FlightDevice> Flight::device() {
  const std::scoped_lock lock(marks_mutex_);
  return device_;
}

void Flight::open_device() {
  try {
    device_ = std::make_shared<FlightDevice>(ring_);
  } catch (const std::runtime_error& error) {
    std::fprintf(
        stderr,
        "stepscope: CUDA is not recorded, because %s; the flight recorder goes on with the CPU\n",
        error.what());
  }
}

void Flight::stop(bool keeps_ring) {
  const std::scoped_lock stopping(stopping_mutex_);
  if (std::exchange(has_stopped_, true)) {
    return;
  }
  if (watchdog_) {
    watchdog_->stop(keeps_ring && has_ring_);
  }
  const std::scoped_lock lock(saver_mutex_);
  mark([this](FlightMarks& marks) {
    is_recording_ = false;
    marks.switch_to(nullptr);
  });
  std::exception_ptr failure;
  if (saver_) {
    failure = saver_->close();
    final_incidents_ = saver_->incidents();
    last_new_incidents_ = saver_->take_new();
  }
  attach_flight_ring(nullptr, false);
  mirror_collectives(nullptr);
  saver_.reset();
  stacks_.close();
  const std::scoped_lock keeper_lock(keeper_mutex_);
  failure = ring_ ? failure : keeper_.failure();
  keeper_.close(keeps_ring);
  {
    const std::scoped_lock marks_lock(marks_mutex_);
    device_.reset();
    ring_.reset();
  }
  signal_.reset();
  release_process();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void Flight::begin_step(std::int64_t step) {
  if (!marks_.loop().position().in_step) {
    use_new_ring();
  }
  forget_failure();
  take_refusal();  // The program has caught that error, and gone on.
  mark([&](FlightMarks& marks) { marks.begin_step(step, clock_.now()); });
}

Duration Flight::end_step() {
  std::optional<FlightMarks::EndedStep> step;
  mark([&](FlightMarks& marks) { step = marks.end_step(clock_.now()); });
  if (!step) {
    return {};
  }
  if (marks_.loop().steps() == kDetailedSteps && options_.operators != "always") {
    want_flight_operators(OperatorReason::first_steps, false);
  }
  note_step(*step);
  return std::chrono::nanoseconds(step->own_ns);
}

void Flight::note_step(const FlightMarks::EndedStep& step) {
  if (watchdog_ && step.own_ns > kShortestStallNs && watchdog_->take_stall()) [[unlikely]] {
    const std::chrono::nanoseconds norm(marks_.loop().pace().median_ns);
    if (marks_.loop().steps() > 1 && !watchdog_->has_failure()) {
      report(IncidentKind::slow_step,
             slow_step_cause(step.step, std::chrono::nanoseconds(step.own_ns), norm),
             StepEnd{.step = step.step, .time_ns = step.time.end_ns});
    }
  }
}

void Flight::note_failure(std::string error, std::vector<Frame> frames) {
  if (watchdog_) {
    watchdog_->note_failure(std::move(error), std::move(frames));
  }
}

void Flight::forget_failure() {
  if (watchdog_) {
    watchdog_->forget_failure();
  }
}

WorkerStatus Flight::status() {
  const FlightPosition position = marks_.loop().position();
  WorkerStatus status{.worker = first_file_.worker,
                      .run = first_file_.run,
                      .as_of_ns = Clock::unix_now(),
                      .step = position.step,
                      .in_step = position.in_step,
                      .groups = entered_collectives()};
  const RankInJob place = job_address().place;
  status.run.rank = place.rank;
  status.run.world_size = place.world_size;
  const std::scoped_lock lock(marks_mutex_);
  status.worker = ring_ ? ring_->file().worker() : status.worker;
  return status;
}

JobAddress Flight::job_address() {
  JobAddress lent = lent_job_address();
  const std::scoped_lock lock(marks_mutex_);
  const bool is_same_rank = lent.place.rank == address_.place.rank;
  return lent.store && is_same_rank ? lent : address_;
}

void Flight::save_hang(std::string cause, std::vector<ThreadStack> threads) {
  const std::shared_lock lock(saver_mutex_);
  IncidentRequest request = request_for(IncidentKind::hang, std::move(cause));
  request.stacks = std::move(threads);
  if (saver_) {
    saver_->report(std::move(request));
  }
}

void Flight::withdraw_hang() {
  const std::shared_lock lock(saver_mutex_);
  if (saver_) {
    saver_->withdraw_hang();
  }
}

IncidentRequest Flight::request_for(IncidentKind kind, std::string cause) {
  IncidentRequest request{.kind = kind, .cause = std::move(cause), .time_ns = clock_.now()};
  const std::scoped_lock lock(marks_mutex_);
  if (ring_) {
    // It holds on to the ring, which may be replaced before it is read.
    request.read_ring = [ring = ring_](std::size_t offset, std::span<char> buffer) {
      return reader_of(ring->file().descriptor())(offset, buffer);
    };
    request.place = {.run_folder = keeper_.folder(),
                     .worker = ring_->file().worker(),
                     .gzip = options_.gzip,
                     .keeps_disk_reserve = true};
  }
  return request;
}

void Flight::report(IncidentKind kind, std::string cause, std::optional<StepEnd> step) {
  const FlightPosition now = marks_.loop().position();
  const std::int64_t number = step ? step->step : now.step - (now.in_step ? 0 : 1);
  if (kind == IncidentKind::slow_step && number >= 0 &&
      last_slow_step_.exchange(number) == number) {
    return;
  }
  const std::shared_lock lock(saver_mutex_);
  IncidentRequest request = request_for(kind, std::move(cause));
  if (step) {
    request.step = step->step;
    request.time_ns = step->time_ns;
  }
  if (saver_) {
    saver_->report(std::move(request));
  }
}

void Flight::report_out_of_memory(IncidentCause cause, std::int64_t time_ns, Wait wait) {
  need_ring();  // A program may run out while it loads its model.
  const std::shared_lock lock(saver_mutex_);
  IncidentRequest request = request_for(IncidentKind::out_of_memory, std::move(cause.cause));
  request.time_ns = position().step < 0 ? request.time_ns : time_ns;  // The ring may be newer.
  request.location = std::move(cause.location);
  if (saver_) {
    saver_->report(std::move(request));
    if (wait == Wait::yes) {
      saver_->wait();
    }
  }
}

Incident Flight::save(IncidentKind kind, std::string cause) {
  const std::shared_lock lock(saver_mutex_);
  if (!saver_) {
    throw std::logic_error("stepscope: the flight recorder has stopped, so it has nothing to save");
  }
  IncidentSaver& saver = *saver_;
  const IncidentRequest request = request_for(kind, std::move(cause));
  if (const std::exception_ptr failure = keeper_.failure(); failure && !request.read_ring) {
    std::rethrow_exception(failure);
  }
  return saver.save(request);
}

std::vector<Incident> Flight::incidents() {
  const std::shared_lock lock(saver_mutex_);
  if (!saver_) {
    return final_incidents_;
  }
  saver_->wait();
  return saver_->incidents();
}

std::vector<Incident> Flight::take_new_incidents() {
  const std::shared_lock lock(saver_mutex_);
  if (saver_) {
    return saver_->take_new();
  }
  const std::scoped_lock marks_lock(marks_mutex_);
  return std::exchange(last_new_incidents_, {});
}

std::shared_ptr<Flight> start_injected_flight(const FlightRecorderOptions& options,
                                              InjectedFlight injected) {
  std::shared_ptr<Flight> flight(new Flight(options, std::move(injected)), delete_unless_inherited);
  std::shared_ptr<Flight> inherited = flight;  // Released after the lock.
  const std::scoped_lock lock(fork_safe_mutex());
  injected_flight().swap(inherited);
  injected_cost_ns = 0;
  return flight;
}

void stop_injected_flight() noexcept try {
  std::unique_lock lock(fork_safe_mutex());
  const std::shared_ptr<Flight> flight = injected_flight();
  lock.unlock();
  if (flight && !flight->is_inherited()) {
    flight->stop();
  }
} catch (const std::exception&) {
  return;  // It has said so already, and the program did not ask for it.
}

std::int64_t injected_flight_ns() {
  return injected_cost_ns;
}

}  // namespace stepscope::detail
