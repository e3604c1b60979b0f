#include "capture/cupti/device_source.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/text.h"
#include "base/used_gpu.h"
#include "capture/cupti/accelerator.h"
#include "capture/cupti/device_blocks.h"
#include "capture/session/options.h"
#include "capture/session/process.h"

namespace stepscope::detail {

DeviceSource::DeviceSource(const ProfilingOptions& options, bool engine_is_kineto)
    : wants_memory_(options.profile_memory) {
  if (const std::optional<ProfilerActivity> named = device_in(options.activities)) {
    try_to_open(*named, [&] { open_named(*named, options.engine, engine_is_kineto); });
    return;
  }
  if (!options.activities.empty() || options.nvtx) {  // Nsight Systems needs CUPTI for itself.
    return;
  }
  is_looking_ = !engine_is_kineto;
  if (const std::optional<ProfilerActivity> used = used_device(); used && engine_is_kineto) {
    try_to_open(*used, [&] { open_kineto(*used); });
  }
}

bool DeviceSource::start_if_used(bool at_boundary) {
  // A program may load the driver late, or use it without LibTorch's help.
  const bool asks_driver = at_boundary && std::has_single_bit(++boundaries_);
  const std::optional<ProfilerActivity> used = used_device();
  if (used && !has_collector_for(*used)) {
    is_looking_ = false;
    try_to_open(*used, [] {
      throw std::runtime_error(
          "only the kineto engine can record it here, and profiling began with the native one");
    });
  } else if ((asks_driver || uses_device()) && !name_of_used_gpu().empty()) {
    is_looking_ = false;
    try_to_open(ProfilerActivity::cuda, [&] { open_collector(); });
  }
  return has_collector();
}

void DeviceSource::try_to_open(ProfilerActivity device, const std::function<void()>& open) {
  try {
    open();
  } catch (const std::exception& error) {
    tell(std::string(name_of(device)) + " is not recorded, because " + first_line_of(error) +
         "; profiling of the CPU goes on");
  }
}

void DeviceSource::open_named(ProfilerActivity device, Engine engine, bool engine_is_kineto) {
  // Only the native engine, when it is asked for or CUPTI is ours already, needs no LibTorch
  // device.
  const bool has_collector =
      engine == Engine::native ||
      (!engine_is_kineto && device == ProfilerActivity::cuda && is_cuda_feed_open());
  if (!has_collector && !libtorch_has_device(device)) {
    throw std::runtime_error(std::string("this LibTorch sees no ") + name_of(device) + " device");
  }
  if (engine_is_kineto) {
    open_kineto(device);
  } else {
    require_cuda_device();
    open_collector();
  }
}

void DeviceSource::open_kineto(ProfilerActivity device) {
  if (is_cuda_feed_open()) {
    throw std::runtime_error(
        "the flight recorder is using CUPTI, which only the native engine can share");
  }
  for_kineto_ = device;
  has_memory_ = wants_memory_;
}

void DeviceSource::open_collector() {
  if (libtorch_profiler_is_running()) {
    throw std::runtime_error(kCuptiIsTaken);
  }
  feed_ = open_cuda_feed();
  if (!wants_memory_) {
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

std::string DeviceSource::failure() {
  give_way_to_libtorch();
  return feed_ ? feed_->failure() : std::string();
}

void DeviceSource::step_aside(const std::string& cause, std::int64_t recorded_steps) {
  tell(std::string(name_of(for_kineto_.value_or(ProfilerActivity::cuda))) +
       " is not recorded after " + counted(recorded_steps, "step") + ", because " + cause +
       "; profiling of the CPU goes on");
  for_kineto_.reset();
  close();
}

void DeviceSource::give_way_to_libtorch() {
  if (feed_ && libtorch_profiler_is_running()) {
    feed_->give_way();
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

std::int64_t DeviceSource::cost_ns() const {
  return feed_ ? feed_->cost_ns() : final_cost_ns_;
}

void DeviceSource::close() {
  is_looking_ = false;
  give_way_to_libtorch();
  if (feed_ && has_memory_) {
    stop_watching_device_blocks();
  }
  final_cost_ns_ = cost_ns();
  feed_.reset();
}

}  // namespace stepscope::detail
