#include <stepscope/flight_recorder.h>

#include <cstdio>
#include <stdexcept>
#include <utility>

#include "capture/flight/flight.h"
#include "capture/session/options.h"

namespace stepscope {
namespace {

detail::RangeKind kind_of(FlightRecorder::Span span) {
  switch (span) {
    case FlightRecorder::Span::phase:
      return detail::RangeKind::phase;
    case FlightRecorder::Span::validation:
      return detail::RangeKind::validation;
    case FlightRecorder::Span::hook:
      break;
  }
  return detail::RangeKind::hook;
}

std::int64_t time_now() {
  return detail::Clock::calibrated().now();
}

}  // namespace

FlightRecorder::FlightRecorder(FlightRecorderOptions options) : options_(std::move(options)) {
  detail::check_options(options_);
}

FlightRecorder::~FlightRecorder() {
  try {
    stop();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

std::shared_ptr<detail::Flight> FlightRecorder::flight() const {
  const std::scoped_lock lock(detail::fork_safe_mutex());
  return flight_ && !flight_->is_inherited() ? flight_ : nullptr;
}

void FlightRecorder::start() {
  detail::stop_injected_flight();
  std::shared_ptr<detail::Flight> other(new detail::Flight(options_),
                                        detail::delete_unless_inherited);
  const std::scoped_lock lock(detail::fork_safe_mutex());
  flight_.swap(other);
}

void FlightRecorder::stop() {
  if (const auto running = flight()) {
    running->stop();
  }
}

void FlightRecorder::begin_step(std::int64_t step) {
  if (const auto running = flight()) {
    running->begin_step(step);
  }
}

Duration FlightRecorder::end_step() {
  const auto running = flight();
  return running ? running->end_step() : Duration();
}

void FlightRecorder::cancel_step() {
  if (const auto running = flight()) {
    running->mark([](detail::FlightMarks& marks) { marks.cancel_step(time_now()); });
  }
}

void FlightRecorder::begin_span(Span kind, std::string_view name) {
  if (const auto running = flight()) {
    running->mark(
        [&](detail::FlightMarks& marks) { marks.begin_part(kind_of(kind), name, time_now()); });
  }
}

void FlightRecorder::end_span(Span kind, std::string_view name) {
  if (const auto running = flight()) {
    running->mark(
        [&](detail::FlightMarks& marks) { marks.end_part(kind_of(kind), name, time_now()); });
  }
}

void FlightRecorder::report(IncidentKind kind, std::string cause) {
  if (const auto running = flight()) {
    running->report(kind, std::move(cause));
  }
}

Incident FlightRecorder::save(IncidentKind kind, std::string cause) {
  const auto running = flight();
  if (!running) {
    throw std::logic_error(
        "stepscope: the flight recorder has not started in this process, so it has nothing to "
        "save");
  }
  return running->save(kind, std::move(cause));
}

void FlightRecorder::report_out_of_memory(const MemoryFailure& failure, std::string when) {
  if (const auto running = flight()) {
    const std::int64_t time_ns = time_now();
    running->report_out_of_memory(detail::explain_memory_failure(failure, std::move(when)), time_ns,
                                  detail::Flight::Wait::no);
  }
}

void FlightRecorder::set_failure(std::optional<std::string> error) {
  if (const auto running = flight()) {
    error ? running->note_failure(*std::move(error), {}) : running->forget_failure();
  }
}

bool FlightRecorder::take_signal() {
  return options_.save_on_signal && flight() && detail::SaveSignal::take();
}

std::vector<Incident> FlightRecorder::incidents() const {
  const auto running = flight();
  return running ? running->incidents() : std::vector<Incident>();
}

std::vector<Incident> FlightRecorder::take_new_incidents() {
  const auto running = flight();
  return running ? running->take_new_incidents() : std::vector<Incident>();
}

}  // namespace stepscope
