#pragma once

#include <cstdint>
#include <vector>

#include "capture/stacks/loaded_code.h"

namespace stepscope::detail {

struct NativeFrame {
  const Module* module = nullptr;
  Address address = 0;   ///< Inside the instruction that was running, or calling.
  Address function = 0;  ///< 0 if unknown.
  Address sp = 0;
};

/// Appends a thread's frames, innermost first, from any instruction. True if they reach the
/// thread's start. Where a function has no usable rule, it searches the stack for a return address
/// from which they do. Hold `code_mutex`.
bool walk_native_stack(Registers registers, CheckedMemory& memory,
                       std::vector<NativeFrame>& frames);

}  // namespace stepscope::detail
