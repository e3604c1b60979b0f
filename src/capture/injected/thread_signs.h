#pragma once

#include <cstdint>

#include "capture/injected/sign.h"

// Takes each thread's signs to the process's `StepFinder`, less those inside others that mean
// nothing there, such as an optimizer's own switching of gradients. None of these throws.

namespace stepscope::injected {

void begin_sign(Sign sign);
void end_sign(Sign sign, std::uintptr_t optimizer, bool has_failed);
void note_sign(Sign sign);
/// For the fetch that has just ended. A negative number is unknown.
void count_batch(std::int64_t samples, std::int64_t tokens);

}  // namespace stepscope::injected
