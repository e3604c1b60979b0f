#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "capture/recorder/thread_log.h"

namespace stepscope::detail {

/// One thread's Python frames during a replay, which must go forward in time.
class CallStack {
 public:
  explicit CallStack(ThreadLog& thread) : thread_(&thread) {}

  void enter(std::string name, std::int64_t start_ns, std::int64_t end_ns);
  /// Records the frames that have returned by then.
  void advance_to(std::int64_t time_ns);
  /// Also records the open frames up to then, so that each step has its own piece of them.
  void split_at(std::int64_t time_ns);

  /// Null if no frame is open, or the thread is not being recorded.
  HeldKey innermost() { return key_at(frames_.size()); }

 private:
  struct Frame {
    std::string name;
    std::int64_t start_ns;
    std::int64_t end_ns;
    HeldKey key{};  ///< Made on first use, since many frames are never recorded.
  };

  /// The outermost frame is at depth 1.
  HeldKey key_at(std::size_t depth);
  void record(std::size_t depth, std::int64_t end_ns);

  ThreadLog* thread_;
  std::vector<Frame> frames_;
};

}  // namespace stepscope::detail
