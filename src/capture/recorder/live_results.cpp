#include "capture/recorder/live_results.h"

#include <algorithm>
#include <utility>

#include "accounting/ordered_events.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

/// Has the lists that batches point into.
class BatchMaker {
 public:
  Batch make(const SealedCut& cut, const DeviceEvents& device = {}) {
    Batch batch{.time = {cut.start_ns, cut.point.time_ns},
                .step = cut.point.step,
                .allocations = cut.allocations};
    for (const SealedThread& thread : cut.threads) {
      const std::span ranges(thread.ranges);
      const auto calls = std::ranges::find(device.calls, thread.thread, &EventRun::thread);
      const Ranges continued =
          lists_.emplace_back(in_order_of_start(ranges.first(thread.continued), {}));
      const Ranges begun = lists_.emplace_back(in_order_of_start(
          ranges.subspan(thread.continued),
          calls != device.calls.end() ? calls->events : std::span<EventRecord>()));
      batch.add({.thread = thread.thread,
                 .continued = continued,
                 .begun = begun,
                 .is_last = thread.is_last});
    }
    for (const DeviceWork& work : device.work) {
      batch.work.push_back(&work);
    }
    return batch;
  }

 private:
  std::vector<std::vector<const EventRecord*>> lists_;
};

/// A snapshot reads no clock, so it lasts until just after its latest record.
std::int64_t end_of_records(const SealedCut& cut) {
  std::int64_t latest_ns = cut.point.step ? cut.point.step->start_ns : 0;
  for (const SealedThread& thread : cut.threads) {
    for (const EventRecord& range : thread.ranges) {
      latest_ns = std::max(latest_ns, range.end_ns != kStillOpen ? range.end_ns : range.start_ns);
    }
  }
  return latest_ns + 1;
}

bool ends_counted_step(const CutPoint& point) {
  return point.step && point.step->ends && point.step->counts;
}

void add_losses(Losses& losses, const Segment& segment) {
  losses.dropped_events += segment.dropped_events;
  losses.cut_ranges += segment.cut_ranges;
}

}  // namespace

LiveResults::LiveResults(std::shared_ptr<KeyRegistry> keys, std::size_t max_event_bytes,
                         SegmentSink sink, std::int64_t memory_steps)
    : keys_(std::move(keys)),
      store_(max_event_bytes),
      sink_(std::move(sink)),
      keeps_events_(store_.keeps_events()),
      keeps_allocations_(memory_steps == 0),
      rows_(keys_, memory_steps),
      segments_(store_, *keys_) {}

void LiveResults::expect_device_records(bool bounds_waiting) {
  // A step's events wait for its device work even if none are to be kept.
  constexpr std::size_t kRoomToWait = std::size_t{32} << 20U;
  if (!keeps_events_) {
    store_.set_max_bytes(kRoomToWait);
  }
  const auto release = [this](DeviceRecords own) {
    SealedCut cut = std::move(waiting_.front());
    waiting_.pop_front();
    if (!own.calls.empty()) {
      steps_since_call_ = 0;
    } else if (steps_since_call_ && ends_counted_step(cut.point)) {
      ++*steps_since_call_;
    }
    DeviceEvents device = make_device_events(cut, std::move(own), *keys_);
    account_for(cut, std::move(device));
  };
  join_.emplace(release, bounds_waiting ? store_.max_bytes() / 2 : SIZE_MAX);
}

void LiveResults::stop_expecting_device_records() {
  if (join_) {
    join_->add({.complete_until_ns = DeviceRecords::kAllComplete}, false);
    losses_.dropped_device_records = join_->dropped_records();
    join_.reset();
  }
}

void LiveResults::add(Cut cut) {
  SealedCut sealed = sealer_.seal(std::move(cut));
  if (!join_) {
    account_for(sealed, {});
    return;
  }
  std::vector<Window> windows = std::move(sealed.point.windows);
  windows.resize(sealed.point.verdict == Verdict::discarded ? 0 : windows.size());
  join_->add(std::move(windows), waiting_.emplace_back(std::move(sealed)).bytes());
}

void LiveResults::add(const DeviceRecords& records, bool is_recording) {
  if (join_) {
    join_->add(records, is_recording);
    has_device_failed_ = !join_->failure().empty();
  }
}

void LiveResults::then(std::function<void()> action) {
  join_ ? join_->then(std::move(action)) : action();
}

void LiveResults::end_cycle() {
  std::exchange(device_steps_, {}).flush(rows_.totals());
  rows_.end_cycle();
}

void LiveResults::stop_following_memory(std::int64_t steps) {
  then([this, steps] {
    rows_.stop_following_memory(steps);
    sealer_.forget_blocks();
  });
}

MemoryUse LiveResults::host_memory_after(Cut open) const {
  if (open.point.step) {
    open.point.step->ends = true;
    open.point.step->counts = false;
  }
  BatchMaker maker;
  std::vector<Batch> later;
  later.reserve(waiting_.size() + 1);
  for (const SealedCut& cut : waiting_) {
    later.push_back(maker.make(cut));
  }
  const SealedCut last = Sealer(sealer_).seal(std::move(open));
  later.push_back(maker.make(last));
  later.back().time.end_ns = end_of_records(last);
  return rows_.memory_after(later).front();
}

RowSnapshot LiveResults::copy_to(ProfileData& data, bool with_events, Cycles cycles,
                                 const Cut& open) const {
  BatchMaker maker;
  std::vector<Batch> later;
  bool has_trial = false;
  for (const SealedCut& cut : waiting_) {
    has_trial = has_trial || cut.point.verdict == Verdict::on_trial;
    if (!has_trial) {
      later.push_back(maker.make(cut));
    }
  }
  std::optional<SealedCut> unfinished;
  if (!open.threads.empty() && !has_trial) {
    later.push_back(maker.make(unfinished.emplace(Sealer(sealer_).seal(open))));
    later.back().time.end_ns = end_of_records(*unfinished);
  }
  RowSnapshot rows = rows_.copy_to(data, cycles, later);
  std::erase_if(data.memory, [&](const MemoryUse& use) {
    return !use.device && !data.run.has_memory && (keeps_allocations_ || use.peak_bytes == 0);
  });
  if (unfinished && !keeps_allocations_) {
    unfinished->allocations.clear();
  }
  DeviceStepQueue(device_steps_).flush(data.totals);
  data.layers = keys_->layers().list();

  auto segment =
      std::make_shared<Segment>(segments_.copy(with_events && unfinished ? &*unfinished : nullptr));
  segment->step = open.point.step ? std::optional(open.point.step->number) : std::nullopt;
  segment->cycle = open.point.cycle;
  data.losses = losses_;
  add_losses(data.losses, *segment);
  data.losses.evicted_events = store_.evicted_events();
  data.losses.dropped_device_records += join_ ? join_->dropped_records() : 0;
  if (const auto steps = std::ranges::count_if(waiting_, ends_counted_step, &SealedCut::point);
      steps > 0) {
    data.notices.push_back("the device figures and events of the last " + counted(steps, "step") +
                           " are still to come");
  }
  // With no launches to hold work against, this is all that shows of a source that has gone silent.
  if (constexpr std::int64_t kSuspectSteps = 10; join_ && steps_since_call_ >= kSuspectSteps) {
    data.notices.push_back("no call to the device was reported in the last " +
                           counted(steps_since_call_.value_or(0), "recorded step") +
                           "; if they used it, another tool has taken its records");
  }
  if (with_events && keeps_events_) {
    data.segments = store_.retained();
    if (!segment->runs.empty()) {
      data.segments.push_back(std::move(segment));
    }
    // A snapshot that the user keeps must not use up the room for later steps.
    std::ranges::transform(data.segments, data.segments.begin(), without_charge);
  }
  return rows;
}

void LiveResults::account_for(SealedCut& cut, DeviceEvents device) {
  BatchMaker maker;
  rows_.add(maker.make(cut, device), cut.point.verdict, cut.point.outside);
  if (!keeps_allocations_) {
    cut.allocations.clear();
  }
  segments_.add(cut, rows_.accounting().inferred(), std::move(device));
  if (cut.point.ends_period) {
    publish(cut.point);
  }
}

void LiveResults::publish(const CutPoint& end) {
  const auto segment = std::make_shared<Segment>(segments_.take());
  segment->step =
      ends_counted_step(end) && end.step ? std::optional(end.step->number) : end.request;
  segment->cycle = end.cycle;
  segment->layers = keys_->layers().list();
  add_losses(losses_, *segment);
  if (join_ && segment->step) {
    device_steps_.add(segment, rows_.totals());
  }
  if (keeps_events_ && !segment->runs.empty()) {
    store_.retain(segment);
    sink_(segment);
  }
}

}  // namespace stepscope::detail
