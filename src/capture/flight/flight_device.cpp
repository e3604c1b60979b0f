#include "capture/flight/flight_device.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "capture/session/process.h"

namespace stepscope::detail {

FlightDevice::FlightDevice(std::shared_ptr<FlightRing> ring) : ring_(std::move(ring)) {
  require_cuda_device();
  feed_ = open_cuda_feed();
  feed_->set_collecting(true);
}

void FlightDevice::switch_to(std::shared_ptr<FlightRing> ring) {
  const std::scoped_lock lock(mutex_);
  writers_.clear();
  ring_ = std::move(ring);
}

void FlightDevice::write(std::int64_t track, RangeKind kind, const auto& record) {
  // Each takes one of the ring's slots, which the program's own threads need more.
  constexpr std::size_t kMostWriters = 32;
  if (!writers_.contains(track)) {
    if (writers_.size() == kMostWriters) {
      writers_.clear();
    }
    writers_[track] =
        FlightThread::join(ring_, track > 0 ? describe_thread(track, 0) : ThreadInfo{.id = track});
  }
  FlightThread* writer = writers_[track].get();
  const std::uint32_t name =
      writer != nullptr ? writer->label_for(kind, record.name) : FlightNames::kOverflow;
  if (name == FlightNames::kOverflow) {
    ++dropped_;
  } else {
    writer->add(FlightLabel::of_device(name, record.correlation), record.start_ns, record.end_ns);
  }
}

void FlightDevice::copy(DeviceRecords records) {
  std::ranges::sort(records.calls, {}, &RuntimeCall::end_ns);
  std::ranges::sort(records.work, {}, &LaunchedWork::end_ns);
  for (const RuntimeCall& call : records.calls) {
    write(call.thread, RangeKind::runtime, call);
  }
  for (const LaunchedWork& work : records.work) {
    write(track_of(work.stream), work.kind, work);
  }
  dropped_ += records.dropped + std::ssize(records.untimed_work);
  ring_->note_dropped_device_records(dropped_);
  complete_until_ns_ = records.complete_until_ns;
}

void FlightDevice::copy_new(bool flushes) noexcept {
  const std::scoped_lock lock(mutex_);
  if (!feed_) {
    return;
  }
  try {
    if (flushes) {
      feed_->flush(DeviceFeed::Flush::finished);
    }
    if (std::optional<DeviceRecords> records = feed_->take()) {
      copy(*std::move(records));
    }
    if (const std::string cause = feed_->failure(); !cause.empty()) {
      std::fprintf(stderr, "stepscope: the flight recorder no longer records CUDA, because %s\n",
                   cause.c_str());
      feed_.reset();
      complete_until_ns_ = DeviceRecords::kAllComplete;
    }
  } catch (const std::exception&) {
    ++dropped_;
  }
}

void FlightDevice::catch_up(std::int64_t time_ns) noexcept {
  // Not for long, since the host's operators go on filling the ring.
  constexpr int kMostTries = 50;
  for (int tries = 0; tries < kMostTries && complete_until_ns_ < time_ns; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(tries == 0 ? 0 : 5));
    copy_new(true);
  }
}

}  // namespace stepscope::detail
