#pragma once

#include <stepscope/profiler_activity.h>

#include <cstdint>
#include <optional>
#include <set>

// What LibTorch knows of the machine's devices, of whatever make.

namespace stepscope::detail {

/// The first that is not the host.
std::optional<ProfilerActivity> device_in(const std::set<ProfilerActivity>& activities);

const char* name_of(ProfilerActivity activity);

bool libtorch_has_device(ProfilerActivity device);

/// The kind that LibTorch has set up in this process, if any. It is quick, and initialises nothing.
std::optional<ProfilerActivity> used_device();

/// False if LibTorch is built for the CPU alone, and CUDA's driver was not loaded at the first
/// call.
bool may_use_device();
/// Whether LibTorch, or else the program's own CUDA code, has set one up. It is quick too.
bool uses_device();

/// Whether our collector is the way to record that kind.
bool has_collector_for(ProfilerActivity device);

/// On this thread, or on the main one.
bool libtorch_profiler_is_running();

/// Waits for each device of that kind that the process has used. False if there is none.
bool synchronize_devices(ProfilerActivity device);

/// The most that tensors have taken on any one device. 0 if the process has used none.
std::int64_t peak_device_bytes();

}  // namespace stepscope::detail
