#pragma once

#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>

// What the shim and `_stepscope_layers` call about memory. None of them throws.

extern "C" {

/// As `Profiler::follows_memory`. It takes no lock.
STEPSCOPE_API bool stepscope_injected_follows_memory();
/// As `Profiler::note_tensors`. Each tensor is three words: the members of a `TrainingTensor`.
STEPSCOPE_API void stepscope_injected_note_tensors(const std::uintptr_t* words, std::size_t count);

/// For the instant at which the host allocator fails, whether or not the program goes on.
STEPSCOPE_API void stepscope_injected_note_refusal(std::size_t bytes);
/// For the message of one of Python's exceptions. 0: it is no out-of-memory error; 1: the host's
/// memory ran out; 2: a device's did.
STEPSCOPE_API int stepscope_injected_is_out_of_memory(const char* error);
/// For such an error that ends the program. The arguments are the members of a `MemoryFailure`.
STEPSCOPE_API void stepscope_injected_report_out_of_memory(const char* error, const char* traceback,
                                                           const char* tensors);
}

namespace stepscope::injected {

/// After each update of a `torch::optim::Optimizer`.
void note_optimizer(const void* optimizer) noexcept;

/// From now on, an out-of-memory error that no C++ code catches is saved before the program ends.
void watch_for_uncaught_memory_errors();

}  // namespace stepscope::injected
