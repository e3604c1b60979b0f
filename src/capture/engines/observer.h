#pragma once

#include <cstdint>
#include <memory>

#include "capture/recorder/recorder.h"

// The process's one RecordFunction observer.

namespace stepscope::detail {

/// Sends every thread's ranges to `recorder` while observing. Null detaches it: when that call
/// returns, no thread will call the old one again.
void attach_observer(Recorder* recorder, bool with_shapes);

void set_observing(bool observing);

/// The calling thread's part of the attached recorder.
std::shared_ptr<ThreadRecorder> observed_thread();

}  // namespace stepscope::detail
