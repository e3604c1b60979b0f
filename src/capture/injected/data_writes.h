#pragma once

// A loop with no optimizer may update its parameters through `.data`, with gradients on. Nothing
// but the operators shows that, so they are watched from a backward pass until the model's next.

namespace stepscope::injected {

/// Call it once, before any watching.
void prepare_for_data_writes();

/// For the calling thread. It tells the process's `StepFinder` of each write.
void watch_data_writes(bool watches);

}  // namespace stepscope::injected
