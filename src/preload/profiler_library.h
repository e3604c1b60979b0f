#pragma once

#include <atomic>

#include "capture/injected/entry_points.h"
#include "capture/injected/memory_entry_points.h"

namespace stepscope::injected {

struct ProfilerLibrary {
  decltype(&stepscope_injected_start) start;
  decltype(&stepscope_injected_note) note;
  decltype(&stepscope_injected_surround) surround;
  decltype(&stepscope_injected_note_refusal) note_refusal;
};

/// Null until libstepscope.so is loaded, and for good if it cannot work with this LibTorch.
extern std::atomic<const ProfilerLibrary*> loaded_profiler;

/// For a LibTorch that was loaded with `dlopen`, and is about to run its first operator.
void start_at_first_operator();

}  // namespace stepscope::injected
