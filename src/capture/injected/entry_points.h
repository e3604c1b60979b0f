#pragma once

#include <stepscope/export.h>

// What the shim and Python call in libstepscope.so. None of them throws.

extern "C" {

/// Begins to profile this process, unless that has begun.
STEPSCOPE_API void stepscope_injected_start();
/// The same, once `torch.distributed` knows the rank. `info` is JSON for the traces.
STEPSCOPE_API void stepscope_injected_start_as_rank(int rank, const char* info);
/// Saves everything, for a process that may end without running its exit handlers.
STEPSCOPE_API void stepscope_injected_finish();
/// Says that an exception is ending the program, so that its run did not finish.
STEPSCOPE_API void stepscope_injected_report_exception();
/// For a loader's worker: records no operators, and sends its samples to that process.
STEPSCOPE_API void stepscope_injected_work_for(int parent);

/// Makes what runs until `end_update` the `optimizer` phase.
STEPSCOPE_API void stepscope_injected_begin_update();
/// `optimizer` is only compared with others.
STEPSCOPE_API void stepscope_injected_end_update(const void* optimizer);

/// Returns what `end_compilation` takes.
STEPSCOPE_API void* stepscope_injected_begin_compilation();
STEPSCOPE_API void stepscope_injected_end_compilation(void* compilation);
}
