#pragma once

#include <stepscope/profiler_activity.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/models/watchlist.h"
#include "capture/recorder/recorder.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Brings LibTorch's ranges and the loop's marks to a `Recorder`, in the order they happened.
class OperatorSource {
 public:
  OperatorSource() = default;
  OperatorSource(const OperatorSource&) = delete;
  OperatorSource& operator=(const OperatorSource&) = delete;
  virtual ~OperatorSource() = default;

  /// Fills in the engine's clock and limits.
  virtual void describe(RunInfo& run) const = 0;

  /// From now on, calls are credited to layers and ranges.
  virtual void find_owners() = 0;

  /// Lets go of the allocator, when `RunInfo::memory_steps` are over.
  virtual void stop_following_memory() {}

  /// From now on, our CUPTI collector is told of each operator.
  virtual void join_collector() {}
  /// From now on, the host is recorded alone.
  virtual void leave_device() {}

  /// At the start of each warm-up step. `resume` goes on from it, and `pause` undoes it.
  virtual void prepare() {}
  /// Opens a window: LibTorch reports its ranges until `pause`.
  virtual void resume() = 0;
  /// When it returns, the recorder has everything from the window.
  virtual void pause() = 0;
  /// Only inside a window.
  virtual void mark(Mark mark) = 0;

  /// Whether the window has to close after this step, though the next is recorded too.
  [[nodiscard]] virtual bool needs_break(bool cycle_ends, std::int64_t window_steps) const = 0;
  /// Throws `std::logic_error` if this thread may not drive the engine now.
  virtual void check_thread() const = 0;
  /// Whether the device was used, and none of that could be seen.
  [[nodiscard]] virtual bool missed_device() const { return false; }
  /// Whether some of the device's records have found no room.
  [[nodiscard]] virtual bool has_overflowed() const { return false; }
};

/// Who else is told of operators as they run.
struct Echoes {
  bool to_cupti = false;
  bool to_nvtx = false;  ///< Their layers.
};

// Each records the shapes, stacks, memory and FLOPs that `wanted` has.

std::unique_ptr<OperatorSource> make_native_engine(Recorder& recorder, const RunInfo& wanted,
                                                   std::shared_ptr<Watchlist> models,
                                                   Echoes echoes);

/// `on_thread_exit` is called if a thread ends with its window open, while LibTorch still works.
std::unique_ptr<OperatorSource> make_kineto_engine(Recorder& recorder, const RunInfo& wanted,
                                                   std::shared_ptr<Watchlist> models,
                                                   std::optional<ProfilerActivity> device,
                                                   void (*on_thread_exit)());

/// Tells a running kineto engine which layer the calling thread is in.
void mark_layer_for_kineto(LayerId layer);

/// The names for `InputType` codes.
std::vector<std::string> input_type_names();

}  // namespace stepscope::detail
