#include "capture/injected/request_finder.h"

#include <algorithm>
#include <utility>

#include "base/run_notes.h"
#include "capture/operators/observer.h"
#include "run_folder/trace_thinning.h"

namespace stepscope::injected {

RequestFinder::RequestFinder(detail::Session& session, LoopWatch& watch, std::string name)
    : session_(&session), watch_(&watch), name_(std::move(name)) {}

Request RequestFinder::begin() {
  const std::shared_ptr<detail::ThreadLog> thread = detail::observed_thread();
  watch_->expect_steps();
  std::call_once(setup_ends_, [&] {
    session_->set_step_rule("a range named " + name_);
    session_->end_outside(detail::Outside::setup, clock_.now(), thread);
    session_->pass_step(0);
  });
  // First, so that no cut passes its start, and no budget switches operators off after the check.
  ++open_recorded_;
  Request request{.number = begun_++, .start_ns = clock_.now()};
  if (records_ && thread && thread->takes_operators()) {
    request.span =
        thread->insert_span({.kind = detail::RangeKind::step, .sequence = request.number},
                            detail::kStepName, {request.start_ns, detail::kStillOpen});
  }
  request.label = std::make_shared<detail::LabelledRange>(label_);
  open_recorded_ -= request.span ? 0 : 1;
  watch_->begin_request(request.number, request.start_ns);
  return request;
}

void RequestFinder::end(const Request& request, bool is_on_other_thread) {
  constexpr std::int64_t kShortestTraceNs = 10'000'000;
  const std::int64_t end_ns = clock_.now();
  const detail::StepLog::Timed time{.step = request.number, .time_ns = end_ns - request.start_ns};
  if (request.span) {
    request.span.end(end_ns, is_on_other_thread);
    --open_recorded_;
  }
  const std::scoped_lock lock(mutex_);
  session_->end_request(time, request.start_ns, static_cast<bool>(request.span));
  watch_->end_request(request.number, {request.start_ns, end_ns});
  session_->pass_step(0);
  last_end_ns_ = std::max(last_end_ns_, end_ns);
  if (ended_++ == 0) {
    leave_note(kSteppedNote);
  }
  if (request.span && (!slowest_ || time.time_ns > slowest_->time_ns)) {
    slowest_ = time;
  }
  // A trace has whole requests if it ends while none is open.
  if (open_recorded_ == 0 &&
      (ended_ <= detail::TraceThinner::kEarlySteps || end_ns - last_cut_ns_ > kShortestTraceNs)) {
    cut(last_end_ns_);
  }
}

void RequestFinder::tick() {
  constexpr std::int64_t kLongestTraceNs = 250'000'000;
  const std::scoped_lock lock(mutex_);
  if (open_recorded_ == 0 || clock_.now() - last_cut_ns_ > kLongestTraceNs) {
    cut(last_end_ns_);
  }
  // Requests that are being recorded may finish.
  records_ = session_->ration(!records_ && open_recorded_ == 0);
}

void RequestFinder::settle() {
  const std::scoped_lock lock(mutex_);
  if (has_steps()) {
    cut(last_end_ns_);
    const std::int64_t now_ns = clock_.now();
    session_->add_other_times({.teardown_ns = now_ns - last_end_ns_});
    session_->end_outside(detail::Outside::teardown, now_ns, detail::observed_thread());
  }
}

void RequestFinder::cut(std::int64_t end_ns) {
  if (const std::optional<detail::StepLog::Timed> slowest = std::exchange(slowest_, {})) {
    session_->cut_requests(*slowest, last_cut_ns_ = end_ns);
  }
}

}  // namespace stepscope::injected
