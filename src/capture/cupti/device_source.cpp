#include "capture/cupti/device_source.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <utility>

#include "capture/cupti/accelerator.h"
#include "capture/cupti/device_blocks.h"
#include "capture/session/options.h"
#include "capture/session/process.h"

namespace stepscope::detail {

DeviceSource::DeviceSource(const ProfilingOptions& options, bool engine_is_kineto) {
  if (engine_is_kineto && is_cuda_feed_open()) {
    tell(
        "LibTorch's profiler starts while the flight recorder has CUPTI, so it may record no "
        "device for the rest of this process");
  }
  if (const std::optional<ProfilerActivity> device = device_in(options.activities)) {
    try {
      open(*device, options, engine_is_kineto);
    } catch (const std::exception& error) {
      tell(std::string(name_of(*device)) + " is not recorded, because " + first_line_of(error) +
           "; profiling of the CPU goes on");
    }
  }
}

void DeviceSource::open(ProfilerActivity device, const ProfilingOptions& options,
                        bool engine_is_kineto) {
  // Only the native engine, when it is asked for or CUPTI is ours already, needs no LibTorch
  // device.
  const bool has_collector =
      options.engine == Engine::native ||
      (!engine_is_kineto && device == ProfilerActivity::cuda && is_cuda_feed_open());
  if (!has_collector && !libtorch_has_device(device)) {
    throw std::runtime_error(std::string("this LibTorch sees no ") + name_of(device) + " device");
  }
  if (engine_is_kineto) {
    if (is_cuda_feed_open()) {
      throw std::runtime_error(
          "the flight recorder is using CUPTI, which only the native engine can share");
    }
    for_kineto_ = device;
    has_memory_ = options.profile_memory;
    return;
  }
  feed_ = open_cuda_feed();
  if (!options.profile_memory) {
    return;
  }
  std::string cause = "stepscope was not built against a CUDA build of LibTorch that has a device";
  try {
    has_memory_ = watch_device_blocks();
  } catch (const std::exception& error) {
    cause = first_line_of(error);
  }
  if (!has_memory_) {
    tell("the device's memory is not recorded, because " + cause);
  }
}

void DeviceSource::tell(std::string notice) {
  if (std::ranges::find(notices_, notice) == notices_.end()) {
    std::fprintf(stderr, "stepscope: %s\n", notice.c_str());
    notices_.push_back(std::move(notice));
  }
}

void DeviceSource::set_collecting(bool collecting) {
  if (feed_) {
    feed_->set_collecting(collecting);
    if (has_memory_) {
      record_device_blocks(collecting);
    }
  }
}

void DeviceSource::poll(Recorder& recorder) {
  if (std::optional<DeviceRecords> records = feed_ ? feed_->take() : std::nullopt) {
    if (has_memory_) {
      records->allocations = take_device_blocks();
    }
    recorder.add(*std::move(records));
  }
}

void DeviceSource::drain(Recorder& recorder) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  for (bool is_first = true; feed_ && recorder.waits_for_device(); is_first = false) {
    std::this_thread::sleep_for(std::chrono::microseconds(is_first ? 0 : 500));
    const bool is_late = std::chrono::steady_clock::now() > deadline;
    feed_->flush(is_late ? DeviceFeed::Flush::everything : DeviceFeed::Flush::finished);
    poll(recorder);
    if (is_late) {
      recorder.add({.complete_until_ns = DeviceRecords::kAllComplete});
    }
  }
}

std::int64_t DeviceSource::background_ns() const {
  return feed_ ? feed_->background_ns() : final_background_ns_;
}

void DeviceSource::close() {
  if (feed_ && has_memory_) {
    stop_watching_device_blocks();
  }
  final_background_ns_ = background_ns();
  feed_.reset();
}

}  // namespace stepscope::detail
