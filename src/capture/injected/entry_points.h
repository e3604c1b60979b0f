#pragma once

#include <stepscope/export.h>

// What the shim and Python call in libstepscope.so. None of them throws for a failure of ours.

extern "C" {

/// Begins to profile this process, unless that has begun.
STEPSCOPE_API void stepscope_injected_start();
/// For a process that is about to wait for the other ranks. Either number may be -1, for unknown.
STEPSCOPE_API void stepscope_injected_await_ranks(int rank, int world_size);
/// Starts too, once `torch.distributed` knows the rank. `info` is JSON for the traces. `store` is a
/// `TCPStore`'s host or, with a `port` of 0, a `FileStore`'s path, or empty.
STEPSCOPE_API void stepscope_injected_start_as_rank(int rank, int world_size, const char* info,
                                                    const char* store, int port);
/// Saves everything, for a process that may end without running its exit handlers.
STEPSCOPE_API void stepscope_injected_finish();
/// Says that an exception is ending the program, so that its run did not finish.
STEPSCOPE_API void stepscope_injected_report_exception(const char* error, const char* traceback);
/// For a loader's worker: records no operators, and sends its samples to that process.
STEPSCOPE_API void stepscope_injected_work_for(int parent);

/// -1 if no `Sign` has this name.
STEPSCOPE_API int stepscope_injected_find_sign(const char* name);
/// For a sign that is an instant.
STEPSCOPE_API void stepscope_injected_note(int sign);
// For a sign that lasts. `optimizer` is only compared with others.
STEPSCOPE_API void stepscope_injected_begin(int sign);
STEPSCOPE_API void stepscope_injected_end(int sign, const void* optimizer, bool has_failed);
/// New `PyObject`s for those two, which cost a tenth of a call through ctypes. They take numbers,
/// and `end` returns what `stepscope_injected_layer_state` does. Hold Python's lock.
STEPSCOPE_API void* stepscope_injected_make_begin();
STEPSCOPE_API void* stepscope_injected_make_end();
/// Both, round `call(context)`. It passes on what that throws, which the shim could not catch.
STEPSCOPE_API void stepscope_injected_surround(int sign, const void* optimizer, void (*call)(void*),
                                               void* context);

/// Another, for the samples and tokens of the batch that was just fetched. -1 is unknown.
STEPSCOPE_API void* stepscope_injected_make_count();
/// For a loss that a framework logs.
STEPSCOPE_API void stepscope_injected_log_loss(double loss);

/// Returns what `end_compilation` takes.
STEPSCOPE_API void* stepscope_injected_begin_compilation();
STEPSCOPE_API void stepscope_injected_end_compilation(void* compilation);
}
