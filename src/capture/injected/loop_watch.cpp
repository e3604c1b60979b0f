#include "capture/injected/loop_watch.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/names.h"
#include "base/run_notes.h"
#include "capture/samples/thread_labels.h"
#include "flight/wording.h"
#include "formats/flight/wait_status.h"

namespace stepscope::injected {
namespace {

using detail::Aside;
using detail::FlightMarks;

struct SignSpan {
  detail::RangeKind kind;
  std::string_view name;
};

std::optional<SignSpan> span_of(Sign sign) {
  using detail::Phase;
  switch (sign) {
    case Sign::fetch:
      return SignSpan{.kind = detail::RangeKind::phase, .name = kDataPhase};
    case Sign::backward:
      return SignSpan{.kind = detail::RangeKind::phase, .name = name_of(Phase::backward)};
    case Sign::update:
      return SignSpan{.kind = detail::RangeKind::phase, .name = name_of(Phase::optimizer)};
    case Sign::save:
      return SignSpan{.kind = detail::RangeKind::hook, .name = detail::kCheckpointPhase};
    default:
      return std::nullopt;
  }
}

void link_ring(const std::filesystem::path& ring) {
  const std::filesystem::path note = path_of_note(ring_note_of(::getpid()).data()).data();
  std::error_code left_unlinked;  // Then nobody learns how the process ended.
  std::filesystem::remove(note, left_unlinked);
  std::filesystem::create_symlink(ring, note, left_unlinked);
}

}  // namespace

LoopWatch::LoopWatch(const Settings& settings, const detail::Session& session)
    : session_(&session),
      has_marker_(!settings.step_marker.empty()),
      options_{.output_dir = settings.options.output_dir,
               .gzip = settings.options.gzip,
               .worker_name = settings.options.worker_name,
               .sample_rate = settings.options.sample_rate} {
  try {
    flight_ = start_injected_flight(
        options_, detail::InjectedFlight{.command_id = settings.options.run_command->id,
                                         .can_stall = [this] { return can_stall(); },
                                         .on_ring = link_ring});
  } catch (const std::logic_error&) {
    return;
  }
  memory_incidents_ = std::make_unique<MemoryIncidents>(flight_, options_.min_interval);
  if (!settings.request.empty()) {
    mark([](FlightMarks& marks) { marks.watch(0, 0); });
  }
}

/// Before its first step, a process that waits may be a launcher, a helper or a server.
bool LoopWatch::can_stall() const {
  if (!session_->is_running()) {
    return false;
  }
  if (is_rank_ || (has_steps_ && !has_marker_)) {
    return true;
  }
  if (!expects_steps_ && has_note(kSeveralNote)) {
    return false;
  }
  const bool must_be_busy = expects_steps_ && !has_marker_ && !has_note(kSteppedNote);
  return must_be_busy || !detail::any_thread_waits_for_outside();
}

void LoopWatch::expect_steps() {
  if (!expects_steps_.load(std::memory_order_relaxed) && !expects_steps_.exchange(true) &&
      flight_) {
    flight_->need_ring();
  }
}

void LoopWatch::note_operators() {
  if (flight_ && !expects_steps_ && !has_note(kSeveralNote)) {
    flight_->need_ring();
  }
}

void LoopWatch::join_job(detail::JobAddress address) {
  is_rank_ = true;
  if (flight_) {
    flight_->join_job(std::move(address));
  }
  expect_steps();
}

void LoopWatch::set_thread(std::int64_t thread, std::int64_t now_ns) {
  thread_ = thread;
  mark([&](FlightMarks& marks) {
    marks.write_as(thread);
    marks.watch(now_ns, thread);
  });
}

void LoopWatch::begin(Sign sign, std::int64_t now_ns) {
  if (const std::optional<SignSpan> span = span_of(sign)) {
    if (sign != Sign::save) {
      expect_steps();
    }
    mark([&](FlightMarks& marks) { marks.begin_span(span->kind, span->name, now_ns); });
  }
}

void LoopWatch::end(Sign sign, std::int64_t now_ns) {
  if (const std::optional<SignSpan> span = span_of(sign)) {
    mark([&](FlightMarks& marks) { marks.end_span(span->kind, span->name, now_ns); });
  }
}

void LoopWatch::set_validating(bool is_validating, std::int64_t time_ns) {
  mark([&](FlightMarks& marks) {
    if (is_validating) {
      marks.begin_span(detail::RangeKind::validation, detail::kValidationName, time_ns);
    } else {
      marks.end_span(detail::RangeKind::validation, detail::kValidationName, time_ns);
    }
  });
}

void LoopWatch::change_aside(Aside aside, std::int64_t now_ns) {
  aside_ = aside;
  step_ = aside == Aside::none ? std::max<std::int64_t>(step_, 0) : step_;
  mark([&](FlightMarks& marks) {
    marks.set_aside(aside);
    marks.set_position({.step = step_, .in_step = aside == Aside::none});
    marks.watch(now_ns, thread_);
  });
}

void LoopWatch::pass_turn(std::int64_t step, std::int64_t now_ns) {
  step_ = std::max(step_, step);
  mark([&](FlightMarks& marks) {
    marks.set_position({.step = step_, .in_step = aside_ == Aside::none});
    marks.watch(now_ns, thread_);
  });
}

void LoopWatch::add_step(const FlightMarks::EndedStep& step) {
  has_steps_.store(true, std::memory_order_relaxed);
  step_ = std::max(step_, step.step + 1);
  mark([&](FlightMarks& marks) {
    marks.add_step(step, true);
    marks.set_position({.step = step_, .in_step = aside_ == Aside::none});
  });
  judge(step);
}

void LoopWatch::begin_request(std::int64_t number, std::int64_t start_ns) {
  has_steps_.store(true, std::memory_order_relaxed);
  mark([&](FlightMarks& marks) {
    requests_[number] = {.start_ns = start_ns, .thread = detail::own_thread_id()};
    if (requests_.begin()->first == number) {
      watch_oldest_request(marks);
    }
  });
}

void LoopWatch::end_request(std::int64_t number, detail::Interval time) {
  const FlightMarks::EndedStep step{.step = number, .time = time, .own_ns = time.length()};
  mark([&](FlightMarks& marks) {
    const bool was_oldest = !requests_.empty() && requests_.begin()->first == number;
    requests_.erase(number);
    step_ = std::max(step_, number + 1);
    marks.add_step(step, false);
    if (was_oldest) {
      watch_oldest_request(marks);
    }
  });
  judge(step);
}

void LoopWatch::watch_oldest_request(FlightMarks& marks) {
  if (requests_.empty()) {
    marks.set_position({.step = step_});
    marks.watch(0, marks.loop().thread());
    return;
  }
  const auto& [number, request] = *requests_.begin();
  marks.set_aside(Aside::none);
  marks.set_position({.step = number, .in_step = true});
  marks.watch(request.start_ns, request.thread);
}

void LoopWatch::judge(const FlightMarks::EndedStep& step) {
  if (!flight_) {
    return;
  }
  memory_incidents_->report_waiting();
  flight_->note_step(step);
  const Duration time = std::chrono::nanoseconds(step.own_ns);
  if (const std::optional<Duration> norm = norm_.add(time);
      norm &&
      slow_steps_.admits(std::chrono::nanoseconds(step.time.end_ns), (time - *norm).count())) {
    flight_->report(IncidentKind::slow_step, detail::slow_step_cause(step.step, time, *norm),
                    detail::StepEnd{.step = step.step, .time_ns = step.time.end_ns});
  }
  flight_->use_new_ring();
}

void LoopWatch::note_failure(std::string error, std::vector<detail::Frame> frames) {
  if (flight_) {
    flight_->note_failure(std::move(error), std::move(frames));
  }
}

void LoopWatch::finish() noexcept try {
  if (flight_) {
    memory_incidents_->report_waiting();
    if (is_told_to_end_ && flight_->is_stalled()) {
      flight_->note_failure("", {});
    }
    flight_->stop(true);
  }
} catch (const std::exception&) {
  return;  // It has said so already, and the program did not ask for it.
}

}  // namespace stepscope::injected
