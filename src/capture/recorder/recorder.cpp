#include "capture/recorder/recorder.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace stepscope::detail {
namespace {

// Most hook calls do nothing, and would only clutter a trace.
constexpr std::int64_t kShortestHookShownNs = 5000;

void add_losses(Losses& losses, const Segment& segment) {
  losses.dropped_events += segment.dropped_events;
  losses.cut_ranges += segment.cut_ranges;
}

void sort_allocations(Segment& segment) {
  if (!std::ranges::is_sorted(segment.allocations, {}, &AllocationRecord::time_ns)) {
    std::ranges::stable_sort(segment.allocations, {}, &AllocationRecord::time_ns);
  }
}

/// A snapshot that the user keeps must not use up the room for later steps.
std::shared_ptr<const Segment> without_charge(const std::shared_ptr<const Segment>& segment) {
  auto copy = std::make_shared<Segment>(*segment);
  for (EventRun& run : copy->runs) {
    run.charge.reset();
  }
  return copy;
}

}  // namespace

Recorder::Recorder(std::size_t max_keys, std::size_t max_event_bytes,
                   std::vector<std::string> type_names, SegmentSink sink,
                   std::shared_ptr<const LayerNames> layers)
    : commons_{
          .keys = std::make_shared<KeyRegistry>(max_keys, std::move(type_names), std::move(layers)),
          .store = EventStore(max_event_bytes)},
      sink_(std::move(sink)) {}

Recorder::~Recorder() {
  for (Span& span : spans_) {
    period_thread_->forget(span.range);
  }
  threads_->close();
}

void Recorder::apply(const Mark& mark, const std::shared_ptr<ThreadRecorder>& caller,
                     std::int64_t now_ns) {
  switch (mark.type) {
    case Mark::Type::open_trial_step:
    case Mark::Type::open_step:
    case Mark::Type::open_pass:
      open_period(mark, caller, now_ns);
      break;
    case Mark::Type::close_period:
    case Mark::Type::close_if_busy:
    case Mark::Type::close_unstepped:
      close_period(mark, now_ns);
      break;
    case Mark::Type::open_span:
      open_span(mark.span, mark.name, now_ns);
      break;
    case Mark::Type::close_span:
      close_named_span(mark, now_ns);
      break;
    case Mark::Type::pause:
      pause(now_ns);
      break;
    case Mark::Type::collection_off:
    case Mark::Type::collection_on:
      threads_->set_collecting(mark.type == Mark::Type::collection_on);
      if (device_) {
        device_->is_collecting = mark.type == Mark::Type::collection_on;
      }
      break;
  }
  update_windows(now_ns);
}

void Recorder::expect_device_records(bool keeps_events, bool bounds_waiting) {
  const auto release = [this](Segment segment, DeviceRecords own) {
    JoinedStep step = device_->events.join(std::move(segment), std::move(own));
    threads_->add_entries(device_->statistics.add(step));
    if (device_->keeps_events) {
      publish(std::move(step.segment));
    }
  };
  device_ = std::make_unique<Device>(Device{
      .join = DeviceJoin(release, bounds_waiting ? commons_.store.max_bytes() / 2 : SIZE_MAX),
      .events = DeviceEvents(*commons_.keys),
      .statistics = DeviceStatistics(*commons_.keys),
      .keeps_events = keeps_events});
}

void Recorder::add(const DeviceRecords& records) {
  device_->join.add(records, period_thread_ != nullptr);
}

void Recorder::prepare_for_owners() {
  if (!commons_.origins) {
    commons_.origins = std::make_unique<OriginTable>();
  }
}

ProfileData Recorder::end_cycle() {
  ProfileData cycle;
  copy_to(cycle, false, Cycles::open);
  threads_->end_cycle();
  splitter_.end_cycle();
  return cycle;
}

RowSnapshot Recorder::copy_all_but_rows(ProfileData& data, bool with_events, Cycles cycles) const {
  auto unfinished = std::make_shared<Segment>(Segment{.step = step_, .cycle = cycle_});
  RowSnapshot rows = threads_->copy(*unfinished, cycles);
  data.losses = losses_;
  sort_allocations(*unfinished);
  data.layers = commons_.keys->layers().list();
  data.phases = splitter_.totals(cycles);
  if (data.run.has_memory) {
    const std::scoped_lock lock(commons_.memory_lock);
    data.memory = {commons_.memory.use()};
  }
  data.recorded_steps = recorded_steps_;
  data.observed_ranges = observed_ranges();
  add_losses(data.losses, *unfinished);
  if (device_) {
    std::ranges::move(device_->statistics.memory(), std::back_inserter(data.memory));
    data.losses.dropped_device_records = device_->join.dropped_records();
    if (const std::int64_t steps = device_->join.waiting_steps(); steps > 0) {
      data.notices.push_back("the device figures and events of the last " + std::to_string(steps) +
                             (steps == 1 ? " step" : " steps") + " are still to come");
    }
  }
  if (with_events && (!device_ || device_->keeps_events)) {
    data.segments = commons_.store.retained();
    if (!unfinished->runs.empty()) {
      data.segments.push_back(std::move(unfinished));
    }
    std::ranges::transform(data.segments, data.segments.begin(), without_charge);
  }
  data.losses.evicted_events = commons_.store.evicted_events();
  return rows;
}

void Recorder::open_period(const Mark& mark, const std::shared_ptr<ThreadRecorder>& caller,
                           std::int64_t now_ns) {
  threads_->set_intake(mark.type == Mark::Type::open_trial_step ? Intake::on_trial : Intake::on,
                       now_ns, nullptr);
  if (period_thread_) {
    return;  // The trial step has become a real one.
  }
  period_thread_ = caller;
  cycle_ = mark.cycle;
  if (mark.type == Mark::Type::open_pass) {
    open_span(RangeKind::validation, kValidationName, now_ns);
  } else {
    step_ = mark.step;
    period_thread_->lead();
    std::unique_lock lock(commons_.memory_lock);
    commons_.memory.begin_step(mark.step);
    lock.unlock();
    open_span(RangeKind::step, kStepName, now_ns);
  }
}

void Recorder::close_period(const Mark& mark, std::int64_t now_ns) {
  if (spans_.empty()) {
    return;
  }
  while (spans_.size() > 1) {
    close_span(std::prev(spans_.end()), now_ns, true);
  }
  const bool counts = mark.type == Mark::Type::close_period ||
                      (mark.type == Mark::Type::close_if_busy &&
                       period_thread_->ranges_begun() > spans_.front().ranges_before);
  split_step(spans_.front().range.start_ns, now_ns, counts);
  close_span(spans_.begin(), now_ns, counts);
  splitter_.clear();
  end_memory_step(counts);
  const std::optional<std::int64_t> step = counts ? step_ : std::nullopt;
  recorded_steps_ += step ? 1 : 0;
  step_.reset();
  const std::shared_ptr<ThreadRecorder> thread = std::exchange(period_thread_, nullptr);
  hand_over(mark.more_follows ? Intake::on_trial : Intake::off, step, now_ns);
  thread->mute();  // What it does between steps is no step's work.
}

void Recorder::pause(std::int64_t now_ns) {
  if (device_) {
    device_->windows.clear();
  }
  while (!spans_.empty()) {
    close_span(std::prev(spans_.end()), now_ns, false);
  }
  step_.reset();
  period_thread_.reset();
  threads_->move_stretches_to(splitter_.stretches());
  splitter_.clear();
  end_memory_step(false);
  hand_over(Intake::off, std::nullopt, now_ns);
}

void Recorder::open_span(RangeKind kind, std::string_view name, std::int64_t now_ns) {
  if (!period_thread_) {
    return;
  }
  Spans added(1);  // Joins the others only once it has begun, in case beginning throws.
  Span& span = added.front();
  span.name = name;
  span.range.kind = kind;
  span.range.detached = kind == RangeKind::phase;
  span.range.sequence = kind == RangeKind::step ? step_.value_or(0) : -1;
  if (!period_thread_->begin(span.range, name, kNoInputs, [now_ns] { return now_ns; })) {
    return;
  }
  span.key = period_thread_->key_of(span.range);
  span.ranges_before = period_thread_->ranges_begun();
  spans_.splice(spans_.end(), added);
  if (kind == RangeKind::validation) {
    threads_->set_validation(true);
  }
  update_phase();
}

void Recorder::close_named_span(const Mark& mark, std::int64_t now_ns) {
  const auto innermost = std::find_if(spans_.rbegin(), spans_.rend(), [&](const Span& span) {
    return span.range.kind == mark.span && span.name == mark.name;
  });
  if (innermost != spans_.rend()) {
    close_span(std::prev(innermost.base()), now_ns, true);
  }
}

void Recorder::close_span(Spans::iterator span, std::int64_t now_ns, bool keep) {
  Spans removed;
  removed.splice(removed.end(), spans_, span);
  OpenRange& range = span->range;
  const bool trivial = range.kind == RangeKind::hook &&
                       now_ns - range.start_ns < kShortestHookShownNs &&
                       period_thread_->ranges_begun() == span->ranges_before;
  if (keep && !trivial) {
    period_thread_->end(range, now_ns, false);
    splitter_.add_marked(span->key, range.start_ns, now_ns);
  } else {
    period_thread_->forget(range);
  }
  if (range.kind == RangeKind::validation) {
    threads_->set_validation(false);
  }
  update_phase();
}

void Recorder::split_step(std::int64_t start_ns, std::int64_t end_ns, bool counts) {
  if (!threads_->move_stretches_to(splitter_.stretches()) || !step_) {
    return;
  }
  for (const StepSplitter::Inferred& part : splitter_.split(start_ns, end_ns, counts)) {
    period_thread_->add_inferred(part.stage, part.start_ns, part.end_ns);
  }
}

void Recorder::end_memory_step(bool counts) {
  const std::scoped_lock lock(commons_.memory_lock);
  commons_.memory.end_step(counts);
}

void Recorder::update_phase() {
  const bool in_phase = !spans_.empty() && spans_.back().range.kind != RangeKind::step;
  period_thread_->set_phase(in_phase ? spans_.back().key.get() : nullptr);
}

void Recorder::hand_over(Intake next, std::optional<std::int64_t> step, std::int64_t now_ns) {
  Segment segment{.step = step, .cycle = cycle_, .layers = commons_.keys->layers().list()};
  threads_->set_intake(next, now_ns, &segment);
  sort_allocations(segment);
  add_losses(losses_, segment);
  if (device_) {
    update_windows(now_ns);
    device_->join.add(std::move(segment), std::exchange(device_->windows, {}));
  } else {
    publish(std::make_shared<const Segment>(std::move(segment)));
  }
  threads_->make_room();
}

void Recorder::publish(std::shared_ptr<const Segment> segment) {
  if (!segment->runs.empty()) {
    commons_.store.retain(segment);
    sink_(std::move(segment));
  }
}

void Recorder::update_windows(std::int64_t now_ns) {
  if (!device_) {
    return;
  }
  constexpr std::int64_t kOpen = INT64_MAX;
  std::vector<Window>& windows = device_->windows;
  const bool was_open = !windows.empty() && windows.back().end_ns == kOpen;
  const bool is_open = period_thread_ && device_->is_collecting;
  if (is_open && !was_open) {
    windows.push_back({.start_ns = now_ns, .end_ns = kOpen});
  } else if (was_open && !is_open) {
    windows.back().end_ns = now_ns;
  }
}

}  // namespace stepscope::detail
