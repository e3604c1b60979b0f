#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>

namespace c10 {
struct TensorImpl;
}

// What `_stepscope_layers` calls through ctypes. It repeats these types. None of them throws.

extern "C" {

/// A `LayerOutline`.
struct StepscopeLayer {
  const char* path;
  const char* type;
  c10::TensorImpl* const* parameters;
  std::size_t parameter_count;
  c10::TensorImpl* const* buffers;
  std::size_t buffer_count;
};

/// 0 if operators are not being recorded. Otherwise 1 if the profiler has been told of no model, as
/// in a forked child, and 2 if it has. 3 in a forked child that a marker or a request may start.
STEPSCOPE_API int stepscope_injected_layer_state();
/// As `Profiler::watch_outline`. It leaves `ids` as they are if the profiler is not running.
STEPSCOPE_API void stepscope_injected_watch(const char* name, const StepscopeLayer* layers,
                                            std::size_t count, std::uint32_t* ids);
/// As `Profiler::enter_layer`. It takes no lock, so the caller may hold Python's.
STEPSCOPE_API void stepscope_injected_enter_layer(std::uint32_t layer);
}
