#include "capture/flight/flight_marks.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "capture/flight/collective_table.h"
#include "capture/operators/flight_observer.h"
#include "capture/samples/thread_labels.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

std::uint64_t lack_of_operators(std::int64_t start_ns) {
  return flight_operators_since_ns() > start_ns ? FlightLabel::kLacksOperators : 0;
}

}  // namespace

void FlightMarks::switch_to(std::shared_ptr<FlightRing> ring) {
  own_writer_.reset();
  ring_ = std::move(ring);
  step_range_.reset();
  for (OpenSpan& span : spans_) {
    span.range.reset();  // Its name is in the old ring.
  }
  if (ring_) {
    ring_->note_position(loop_.position());
    write_as(std::exchange(written_as_, 0));
  }
}

FlightThread* FlightMarks::writer() const {
  if (written_as_ != 0 || !ring_) {
    return own_writer_.get();
  }
  return borrow_flight_thread();
}

void FlightMarks::begin_step(std::int64_t step, std::int64_t now_ns) {
  if (!step_) {
    step_ = {.step = step, .time = {now_ns, now_ns}};
    open_step(step, now_ns);
    set_position({.step = step, .in_step = true});
    find_aside();
    watch(now_ns, own_thread_id());
  }
}

std::optional<FlightMarks::EndedStep> FlightMarks::end_step(std::int64_t now_ns) {
  std::optional<EndedStep> step = std::exchange(step_, {});
  if (step) {
    close_step(now_ns);
    step->time.end_ns = now_ns;
    step->own_ns += step->time.length();
    loop_.add_step(step->own_ns);
    set_position({.step = step->step + 1});
    find_aside();
    watch(now_ns, loop_.thread());
  }
  return step;
}

void FlightMarks::cancel_step(std::int64_t now_ns) {
  if (const std::optional<EndedStep> step = std::exchange(step_, {})) {
    close_step(std::nullopt);
    set_position({.step = step->step});
    find_aside();
    watch(now_ns, loop_.thread());
  }
}

void FlightMarks::begin_part(RangeKind kind, std::string_view name, std::int64_t now_ns) {
  begin_span(kind, name, now_ns);
  find_aside();
}

void FlightMarks::end_part(RangeKind kind, std::string_view name, std::int64_t now_ns) {
  const std::optional<std::int64_t> start_ns = end_span(kind, name, now_ns);
  if (start_ns && kind == RangeKind::validation) {
    if (step_) {
      step_->own_ns -= now_ns - std::max(*start_ns, step_->time.start_ns);
    }
    watch(now_ns, loop_.thread());
  }
  find_aside();
}

void FlightMarks::write_as(std::int64_t thread) {
  if (std::exchange(written_as_, thread) != thread && ring_) {
    FaultGuard::admit_thread();
    step_range_.reset();
    spans_.clear();
    own_writer_.reset();
    own_writer_ = FlightThread::join(ring_, describe_thread(thread, 0));
  }
}

void FlightMarks::begin_span(RangeKind kind, std::string_view name, std::int64_t start_ns) {
  spans_.push_back({.kind = kind, .name = std::string(name), .range = {}, .start_ns = start_ns});
  if (FlightThread* thread = writer()) {
    spans_.back().range = thread->begin(thread->label_for(kind, name), start_ns);
  }
}

std::optional<std::int64_t> FlightMarks::end_span(RangeKind kind, std::string_view name,
                                                  std::int64_t end_ns) {
  const auto span = std::ranges::find_if(spans_.rbegin(), spans_.rend(), [&](const OpenSpan& open) {
    return open.kind == kind && open.name == name;
  });
  if (span == spans_.rend()) {
    return std::nullopt;
  }
  if (FlightThread* thread = writer(); thread != nullptr && span->range) {
    thread->end(*span->range, end_ns, false);
  }
  const std::int64_t start_ns = span->start_ns;
  spans_.erase(std::next(span).base());
  return start_ns;
}

void FlightMarks::add_step(const EndedStep& step, bool next_follows) {
  loop_.add_step(step.own_ns);
  if (FlightThread* thread = writer()) {
    thread->add(FlightLabel::of_step(step.step) | lack_of_operators(step.time.start_ns),
                step.time.start_ns, step.time.end_ns);
  }
  close_step(std::nullopt);
  if (next_follows) {
    open_step(step.step + 1, step.time.end_ns + 1);
  }
}

void FlightMarks::watch(std::int64_t since_ns, std::int64_t thread) {
  loop_.begin_stretch(since_ns, thread);
  want_flight_operators(OperatorReason::overdue, false);
}

void FlightMarks::set_position(FlightPosition position) {
  loop_.set_position(position);
  set_collectives_step(position.step);
  if (ring_) {
    ring_->note_position(position);
  }
}

void FlightMarks::open_step(std::int64_t step, std::int64_t start_ns) {
  if (FlightThread* thread = writer()) {
    step_range_ = thread->begin(FlightLabel::of_step(step) | lack_of_operators(start_ns), start_ns);
  }
}

void FlightMarks::close_step(std::optional<std::int64_t> end_ns) {
  std::optional<FlightRange> range = std::exchange(step_range_, {});
  if (FlightThread* thread = writer(); thread != nullptr && range) {
    range->label |= lack_of_operators(range->start_ns);
    end_ns ? thread->end(*range, *end_ns, false) : thread->drop(*range);
  }
}

/// A hook may rightly take long now and then, as to save or to upload.
void FlightMarks::find_aside() {
  Aside aside = step_ ? Aside::none : Aside::between_steps;
  for (const OpenSpan& span : spans_) {
    if (span.kind == RangeKind::validation) {
      loop_.set_aside(Aside::validation);
      return;
    }
    if (span.name.find("heckpoint") != std::string::npos) {
      aside = Aside::checkpoint;
    } else if (span.kind == RangeKind::hook) {
      aside = std::max(aside, Aside::between_steps);
    }
  }
  loop_.set_aside(aside);
}

}  // namespace stepscope::detail
