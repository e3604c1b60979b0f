#pragma once

#include <stepscope/export.h>

#include <cstdint>

// What Python's `_stepscope_compiler` calls through ctypes, under `stepscope run` and in the
// package alike. A stack has a line for each frame, as `frame_text` writes it, outermost first.

extern "C" {

/// Marks the calling thread as compiling, for the sampler. Returns what `end` takes.
STEPSCOPE_API void* stepscope_compiler_begin();
STEPSCOPE_API void stepscope_compiler_end(void* compilation, const char* compile_id);

/// Call it before reporting what the compilation of a function met.
STEPSCOPE_API void stepscope_compiler_note_function(const char* compile_id);
/// `callers` ends with the function itself, and `stack` goes on from there to the guard's cause.
STEPSCOPE_API void stepscope_compiler_note_recompile(const char* compile_id, const char* callers,
                                                     const char* stack, const char* guard,
                                                     const char* kind, bool hit_limit);
STEPSCOPE_API void stepscope_compiler_note_break(const char* compile_id, const char* callers,
                                                 const char* stack, const char* reason,
                                                 bool skips_function);

/// As `add_generated_line`. `kernel` is empty for a line that calls none.
STEPSCOPE_API void stepscope_compiler_note_line(const char* file, std::int64_t line,
                                                const char* stack, const char* kernel);

/// A new `PyObject`: a tuple of three functions, which record a call as an operator.
/// `is_observed()` says whether there is any need. `begin(name, *addresses)` takes the addresses of
/// the inputs' `TensorImpl`s, and returns what `end` takes. Hold Python's lock.
STEPSCOPE_API void* stepscope_compiler_make_operator_functions();
}
