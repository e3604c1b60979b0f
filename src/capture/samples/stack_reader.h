#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>

#include "capture/samples/sample_signal.h"
#include "capture/stacks/stack_namer.h"

namespace stepscope::detail {

/// Walks the stack that was copied.
std::shared_ptr<const RawStack> walked(Interruption& copy);

/// Reads the stack of one of this process's threads, with no help from that thread and without
/// Python's lock. Calls must not overlap.
class StackReader {
 public:
  /// Null if the thread is running, or ran meanwhile.
  std::shared_ptr<const RawStack> read_waiting(pid_t thread);
  /// It waits for up to 25 ms. Null if the thread did not run, or blocks the signal.
  std::shared_ptr<const RawStack> read_running(pid_t thread);

 private:
  std::unique_ptr<Interruption> scratch_ = std::make_unique_for_overwrite<Interruption>();
  std::map<pid_t, Address> python_threads_;
  std::int64_t python_threads_ns_ = 0;
  // Of the thread that was last interrupted.
  pid_t inspected_ = 0;
  std::int64_t inspected_ns_ = 0;
  ThreadStatus status_;
};

}  // namespace stepscope::detail
