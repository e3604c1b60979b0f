#include "capture/flight/flight.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "capture/job/rank.h"
#include "capture/operators/flight_observer.h"
#include "capture/session/options.h"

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

FlightFileOptions file_options(const FlightRecorderOptions& options, std::int64_t start_ns) {
  // The program may change its folder later.
  std::error_code unknown;
  const std::filesystem::path folder = std::filesystem::absolute(options.output_dir, unknown);
  return {.folder = unknown ? options.output_dir : folder,
          .worker = worker_name_or_default(options.worker_name),
          .ring_bytes = options.ring_bytes,
          .steps_before = options.steps_before,
          .run = {.host = host_name(),
                  .pid = ::getpid(),
                  .rank = find_rank(options.rank, {}).rank,
                  .has_shapes = options.record_shapes,
                  .start_ns = start_ns,
                  .unix_offset_ns = Clock::unix_now() - start_ns}};
}

}  // namespace

Flight::Flight(const FlightRecorderOptions& options)
    : options_(options),
      keeper_(file_options(options, clock_.now())),
      wants_device_(options.activities.contains(ProfilerActivity::cuda)) {
  claim_process();
  // Even without a ring, since the signal would otherwise end the process.
  if (options.save_on_signal) {
    signal_.emplace(*options.save_on_signal);
  }
  keeper_.tend(clock_.now());
  is_recording_ = true;
  use_new_ring();
  const auto heartbeat = [this] {
    keeper_.tend(clock_.now());
    if (const auto recorded = device()) {
      recorded->copy_new();
    }
  };
  const auto catch_up = [this](std::int64_t time_ns) {
    if (const auto recorded = device()) {
      recorded->catch_up(time_ns);
    }
  };
  saver_.emplace(options.max_incidents, heartbeat, catch_up);
}

void Flight::use_new_ring() {
  std::shared_ptr<FlightRing> ring = is_recording_ ? keeper_.take_new() : nullptr;
  if (!ring) {
    return;
  }
  ring_ = std::move(ring);
  spans_.clear();  // Their names are in the old ring.
  if (device_) {
    device_->switch_to(ring_);
  } else if (std::exchange(wants_device_, false)) {
    open_device();
  }
  attach_flight_ring(ring_, options_.record_shapes);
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

void Flight::stop() {
  const std::scoped_lock lock(stop_mutex_);
  if (std::exchange(has_stopped_, true)) {
    return;
  }
  {
    const std::scoped_lock marks_lock(marks_mutex_);
    is_recording_ = false;
  }
  std::exception_ptr failure;
  if (saver_) {
    failure = saver_->close();
    final_incidents_ = saver_->incidents();
    last_new_incidents_ = saver_->take_new();
  }
  attach_flight_ring(nullptr, false);
  saver_.reset();
  device_.reset();
  failure = ring_ ? failure : keeper_.failure();
  keeper_.close();
  ring_.reset();
  signal_.reset();
  release_process();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

FlightThread* Flight::thread() const {
  return is_recording_ ? borrow_flight_thread() : nullptr;
}

void Flight::begin_step(std::int64_t step) {
  const std::scoped_lock lock(marks_mutex_);
  if (!step_) {
    use_new_ring();
  }
  if (FlightThread* caller = thread(); caller != nullptr && !step_) {
    step_ = caller->begin(FlightLabel::of_step(step), clock_.now());
    validation_ns_ = 0;
  }
}

Duration Flight::end_step() {
  const std::scoped_lock lock(marks_mutex_);
  const std::optional<FlightRange> step = std::exchange(step_, std::nullopt);
  FlightThread* caller = thread();
  if (caller == nullptr || !step) {
    return {};
  }
  const std::int64_t now_ns = clock_.now();
  caller->end(*step, now_ns, false);
  return std::chrono::nanoseconds(now_ns - step->start_ns - validation_ns_);
}

void Flight::cancel_step() {
  const std::scoped_lock lock(marks_mutex_);
  const std::optional<FlightRange> step = std::exchange(step_, std::nullopt);
  if (FlightThread* caller = thread(); caller != nullptr && step) {
    caller->drop(*step);
  }
}

void Flight::begin_span(RangeKind kind, std::string_view name) {
  const std::scoped_lock lock(marks_mutex_);
  if (FlightThread* caller = thread()) {
    const std::uint32_t label = caller->label_for(kind, name);
    spans_.push_back({.kind = kind, .name = std::string(name), .range = {}});
    spans_.back().range = caller->begin(label, clock_.now());
  }
}

void Flight::end_span(RangeKind kind, std::string_view name) {
  const std::scoped_lock lock(marks_mutex_);
  const auto span = std::ranges::find_if(spans_.rbegin(), spans_.rend(), [&](const OpenSpan& open) {
    return open.kind == kind && open.name == name;
  });
  if (span == spans_.rend()) {
    return;
  }
  const std::int64_t now_ns = clock_.now();
  if (FlightThread* caller = thread()) {
    caller->end(span->range, now_ns, false);
  }
  if (kind == RangeKind::validation && step_) {
    validation_ns_ += now_ns - std::max(span->range.start_ns, step_->start_ns);
  }
  spans_.erase(std::next(span).base());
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

void Flight::report(IncidentKind kind, std::string cause) {
  const std::shared_lock lock(stop_mutex_);
  if (saver_) {
    saver_->report(request_for(kind, std::move(cause)));
  }
}

Incident Flight::save(IncidentKind kind, std::string cause) {
  const std::shared_lock lock(stop_mutex_);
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
  const std::shared_lock lock(stop_mutex_);
  if (!saver_) {
    return final_incidents_;
  }
  saver_->wait();
  return saver_->incidents();
}

std::vector<Incident> Flight::take_new_incidents() {
  const std::shared_lock lock(stop_mutex_);
  if (saver_) {
    return saver_->take_new();
  }
  const std::scoped_lock marks_lock(marks_mutex_);
  return std::exchange(last_new_incidents_, {});
}

}  // namespace stepscope::detail
