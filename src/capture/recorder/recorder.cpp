#include "capture/recorder/recorder.h"

#include <utility>

namespace stepscope::detail {

Recorder::Recorder(RecorderOptions options)
    : shared_{.keys = std::make_shared<KeyRegistry>(options.max_keys, std::move(options.type_names),
                                                    std::move(options.layers))},
      results_(shared_.keys, options.max_event_bytes, std::move(options.sink),
               options.memory_steps),
      accounting_(options.accounts_in_background),
      threads_(std::make_shared<ThreadSet>(shared_, results_, accounting_, options.before_cut)) {}

Recorder::~Recorder() {
  for (const Span& span : spans_) {
    span.range.withdraw();
  }
  threads_->close();
}

void Recorder::apply(const Mark& mark, const std::shared_ptr<ThreadLog>& caller,
                     std::int64_t now_ns) {
  if (mark.opens_period()) {
    open_period(mark, caller, now_ns);
  } else if (mark.closes_period()) {
    close_period(mark, now_ns);
  } else if (mark.type == Mark::Type::close_stretch) {
    close_stretch(mark, now_ns);
  } else if (mark.switches_collection()) {
    threads_->set_collecting(mark.type == Mark::Type::collection_on, now_ns);
  } else if (mark.type == Mark::Type::open_span) {
    open_span({.kind = mark.span}, mark.name, now_ns);
  } else if (mark.type == Mark::Type::close_span) {
    for (std::size_t index = spans_.size(); index-- > 0;) {
      if (spans_[index].kind == mark.span && spans_[index].name == mark.name) {
        close_span(index, now_ns, true);
        break;
      }
    }
  } else if (mark.type == Mark::Type::note_blocks) {
    if (caller) {
      caller->add_notes(mark.blocks, now_ns);
    }
  } else {
    pause(mark.more_follows, now_ns);
  }
  accounting_.rethrow_failure();
}

void Recorder::prepare_for_owners() {
  if (!shared_.owners.origins) {
    shared_.owners.origins = std::make_unique<OriginTable>();
  }
}

void Recorder::expect_device_records(bool bounds_waiting) {
  const auto lock = accounting_.catch_up();
  results_.expect_device_records(bounds_waiting);
}

void Recorder::stop_expecting_device_records() {
  const auto lock = accounting_.catch_up();
  results_.stop_expecting_device_records();
}

std::string Recorder::device_failure() {
  if (!results_.has_device_failed()) {
    return {};
  }
  const auto lock = accounting_.catch_up();
  return results_.device_failure();
}

void Recorder::add(DeviceRecords records) {
  // After a late cut, the next period has begun though it is not open yet.
  const bool is_recording = threads_->is_on();
  const std::size_t blocks = records.size() / LogBlock::kRecords;
  accounting_.post(
      [this, records = std::move(records), is_recording] { results_.add(records, is_recording); },
      blocks);
}

void Recorder::catch_up() {
  const auto lock = accounting_.catch_up();
}

bool Recorder::waits_for_device() {
  const auto lock = accounting_.catch_up();
  return results_.waits_for_device();
}

void Recorder::after_segments(std::function<void()> action) {
  accounting_.post(
      [this, action = std::move(action)]() mutable { results_.then(std::move(action)); });
}

void Recorder::stop_following_memory(std::int64_t steps) {
  accounting_.post([this, steps] { results_.stop_following_memory(steps); });
}

MemoryUse Recorder::host_memory_now() const {
  MemoryUse use;
  threads_->peek([&](const Cut& open) { use = results_.host_memory_after(open); }, true);
  return use;
}

RowSnapshot Recorder::copy_to(ProfileData& data, bool with_events, Cycles cycles) const {
  std::optional<RowSnapshot> rows;
  threads_->peek(
      [&](const Cut& open) { rows = results_.copy_to(data, with_events, cycles, open); });
  data.recorded_steps = recorded_steps_;
  data.observed_ranges = observed_ranges();
  return std::move(rows).value();  // NOLINT(bugprone-unchecked-optional-access)
}

ProfileData Recorder::end_cycle() {
  ProfileData cycle;
  copy_to(cycle, false, Cycles::open).move_to(cycle);
  const auto lock = accounting_.catch_up();
  results_.end_cycle();
  return cycle;
}

void Recorder::open_period(const Mark& mark, const std::shared_ptr<ThreadLog>& caller,
                           std::int64_t now_ns) {
  const bool is_step = mark.type != Mark::Type::open_pass && mark.type != Mark::Type::open_stretch;
  const bool was_open = period_thread_ != nullptr;  // A trial step is becoming a real one.
  if (was_open && mark.thread && mark.thread != period_thread_) {
    move_step_to(mark.thread, mark.step);
  }
  period_thread_ = was_open ? period_thread_ : caller;
  period_start_ns_ = was_open ? period_start_ns_ : now_ns;
  const BatchStep step{.number = mark.step,
                       .loop_thread = period_thread_ ? period_thread_->thread() : nullptr,
                       .start_ns = now_ns,
                       .ends = false};
  threads_->begin_period(mark.type == Mark::Type::open_trial_step ? Intake::on_trial : Intake::on,
                         is_step ? std::optional(step) : std::nullopt, mark.cycle, now_ns);
  if (was_open || mark.type == Mark::Type::open_stretch) {
    return;
  }
  is_step ? open_span({.kind = RangeKind::step, .sequence = mark.step}, kStepName, now_ns)
          : open_span({.kind = RangeKind::validation}, kValidationName, now_ns);
}

void Recorder::close_period(const Mark& mark, std::int64_t now_ns) {
  if (spans_.empty()) {
    return;
  }
  while (spans_.size() > 1) {
    close_span(spans_.size() - 1, now_ns, true);
  }
  const bool counts = mark.type == Mark::Type::close_period ||
                      (mark.type == Mark::Type::close_if_busy &&
                       period_thread_->ranges_begun() > spans_.front().ranges_before);
  recorded_steps_ += counts && spans_.front().kind == RangeKind::step ? 1 : 0;
  close_span(0, now_ns, counts);
  const std::shared_ptr<ThreadLog> thread = std::exchange(period_thread_, nullptr);
  threads_->end_period(mark.more_follows ? Intake::on_trial : Intake::off, counts, now_ns);
  // What it does between steps is no step's work. But after a late cut, the next step has begun.
  thread->set_muted(!threads_->cuts_late());
}

void Recorder::close_stretch(const Mark& mark, std::int64_t now_ns) {
  while (!spans_.empty()) {
    close_span(spans_.size() - 1, now_ns, false);
  }
  const std::shared_ptr<ThreadLog> opener = std::exchange(period_thread_, nullptr);
  if (const auto& thread = mark.thread ? mark.thread : opener;
      thread && mark.outside != Outside::no) {
    thread->insert_span({.kind = RangeKind::outside}, name_of(mark.outside),
                        {period_start_ns_, now_ns});
  }
  threads_->end_stretch(mark.more_follows ? Intake::on_trial : Intake::off, mark.outside,
                        mark.request, now_ns);
}

void Recorder::move_step_to(const std::shared_ptr<ThreadLog>& thread, std::int64_t step) {
  while (!spans_.empty()) {
    close_span(spans_.size() - 1, period_start_ns_, false);
  }
  period_thread_ = thread;
  threads_->set_loop_thread(thread->thread());
  open_span({.kind = RangeKind::step, .sequence = step}, kStepName, period_start_ns_);
}

void Recorder::pause(bool more_follows, std::int64_t now_ns) {
  while (!spans_.empty()) {
    close_span(spans_.size() - 1, now_ns, false);
  }
  period_thread_.reset();
  threads_->end_period(more_follows ? Intake::on_trial : Intake::off, false, now_ns);
}

void Recorder::open_span(RangeStart start, std::string_view name, std::int64_t now_ns) {
  if (!period_thread_) {
    return;
  }
  const LoggedRange range = threads_->cuts_late()
                                ? period_thread_->insert_span(start, name, {now_ns, kStillOpen})
                                : period_thread_->begin_span(start, name, now_ns);
  if (!range) {
    return;
  }
  spans_.push_back({.range = range,
                    .kind = start.kind,
                    .name = std::string(name),
                    .start_ns = now_ns,
                    .ranges_before = period_thread_->ranges_begun()});
  if (start.kind == RangeKind::validation) {
    threads_->set_validation(true);
  }
}

void Recorder::close_span(std::size_t index, std::int64_t now_ns, bool keep) {
  // Most hook calls do nothing, and would only clutter a trace.
  constexpr std::int64_t kShortestHookShownNs = 5000;
  const Span span = std::move(spans_[index]);
  spans_.erase(spans_.begin() + static_cast<std::ptrdiff_t>(index));
  const bool is_trivial = span.kind == RangeKind::hook &&
                          now_ns - span.start_ns < kShortestHookShownNs &&
                          period_thread_->ranges_begun() == span.ranges_before;
  keep && !is_trivial ? span.range.end(now_ns) : span.range.withdraw();
  if (span.kind == RangeKind::validation) {
    threads_->set_validation(false);
  }
}

}  // namespace stepscope::detail
