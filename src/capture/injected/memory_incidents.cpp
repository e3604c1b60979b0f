#include "capture/injected/memory_incidents.h"

#include <chrono>
#include <string>
#include <utility>

#include "capture/stacks/own_stack.h"
#include "flight/out_of_memory.h"

namespace stepscope::injected {

void MemoryIncidents::note_refusal(std::size_t bytes) {
  const std::int64_t now_ns = detail::Clock::calibrated().now();
  std::unique_lock lock(mutex_);
  // A program that searches for its batch size fails many times.
  const bool is_admitted = limit_.admits(std::chrono::nanoseconds(now_ns));
  has_saved_refusal_ = is_admitted && !detail::is_python_process();
  lock.unlock();
  if (!is_admitted) {
    return;
  }
  detail::IncidentCause cause =
      explain(detail::failure_of_allocator(bytes, *detail::own_call_site()));
  if (!detail::is_python_process()) {
    flight_->report_out_of_memory(std::move(cause), now_ns, detail::Flight::Wait::yes);
    return;
  }
  lock.lock();
  waiting_ = {.cause = std::move(cause), .time_ns = now_ns};
  is_waiting_ = true;
}

void MemoryIncidents::report_uncaught(const MemoryFailure& failure) {
  if (failure.error.find(detail::kAllocatorRefusal) != std::string::npos) {
    const std::scoped_lock lock(mutex_);
    waiting_.reset();
    if (has_saved_refusal_) {
      return;
    }
  }
  flight_->report_out_of_memory(explain(failure), detail::Clock::calibrated().now(),
                                detail::Flight::Wait::yes);
}

void MemoryIncidents::report_caught() {
  std::unique_lock lock(mutex_);
  is_waiting_ = false;
  std::optional<Waiting> waiting = std::exchange(waiting_, {});
  lock.unlock();
  if (waiting) {
    waiting->cause.cause += " The program caught the error.";
    flight_->report_out_of_memory(std::move(waiting->cause), waiting->time_ns,
                                  detail::Flight::Wait::no);
  }
}

detail::IncidentCause MemoryIncidents::explain(const MemoryFailure& failure) const {
  const detail::FlightPosition position = flight_->position();
  const std::string when = position.step < 0 ? "before the first step had ended"
                                             : (position.in_step ? "in step " : "before step ") +
                                                   std::to_string(position.step);
  return detail::explain_memory_failure(failure, when);
}

}  // namespace stepscope::injected
