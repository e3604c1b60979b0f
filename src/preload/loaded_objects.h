#pragma once

#include "base/run_notes.h"

namespace stepscope::injected {

/// The path of the loaded library with this file name, or an empty one.
PathText find_loaded(const char* file_name);

/// The definition that the shim's own hides, even in a library loaded with `RTLD_LOCAL`. Null if
/// there is none.
void* find_hidden_definition(const char* symbol);

PathText path_of_shim();

/// `name` in the folder of `file`.
PathText beside(const PathText& file, const char* name);

}  // namespace stepscope::injected
