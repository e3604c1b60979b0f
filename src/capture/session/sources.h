#pragma once

#include <stepscope/profiling_options.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "capture/cupti/device_source.h"
#include "capture/models/tensor_inventory.h"
#include "capture/recorder/recorder.h"
#include "capture/session/engine.h"
#include "flight/out_of_memory.h"

namespace stepscope::detail {

/// What a session records with: an engine for operators, a source of device records, and their
/// recorder. They are made harmless: after a failure, recording is off and the failure is
/// in the results. Calls must not overlap.
class Sources {
 public:
  /// Throws if the engine cannot be used at all.
  Sources(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models,
          SegmentSink sink, void (*on_thread_exit)());

  [[nodiscard]] const RunInfo& run() const { return run_; }
  [[nodiscard]] bool is_observing() const { return observing_; }
  [[nodiscard]] bool has_failed() const { return !failure_.empty(); }
  [[nodiscard]] std::int64_t recorded_steps() const { return recorder_.recorded_steps(); }
  [[nodiscard]] std::int64_t observed_ranges() const { return recorder_.observed_ranges(); }
  [[nodiscard]] std::int64_t boundary_cost_ns() const { return boundary_cost_ns_; }
  [[nodiscard]] std::int64_t background_ns() const {
    return device_.cost_ns() + recorder_.background_ns();
  }
  void check_thread() const;
  /// It may overlap other calls.
  [[nodiscard]] bool is_skipping() const { return skipping_; }
  [[nodiscard]] std::vector<std::shared_ptr<ThreadLog>> logs() const {
    return recorder_.threads()->logs();
  }
  void set_rank(std::int64_t rank, std::int64_t world_size) {
    run_.rank = rank;
    run_.world_size = world_size;
  }
  void count_request() { recorder_.count_request(); }

  /// At the start of each warm-up step: gets a device ready, so that its set-up is in no recorded
  /// step.
  void prepare();
  /// For a warm-up that no recorded step follows at once.
  void end_warm_up();
  /// Opens a period, and the engine's window if need be.
  void open(Mark mark);
  void mark(Mark mark);
  /// Closes a period, and the window too unless `mark.more_follows` and the engine can go on.
  void close(Mark mark, bool cycle_ends);
  void pause();
  /// Drops what the open period has not handed over yet.
  void discard();
  void set_collecting(bool collecting);
  /// For a stretch that is timed, but whose operators a budget cannot pay for. It is no gap.
  void set_skipping(bool skipping);
  /// After a model has been added to the watchlist.
  void find_owners();

  // Memory. These are in session_memory.cpp.
  /// It may overlap other calls.
  [[nodiscard]] bool follows_memory() const { return follows_memory_; }
  void note_tensors(std::span<const TrainingTensor> tensors);
  /// Stops following memory if `RunInfo::memory_steps` are over, or a budget cannot pay for them.
  void limit_memory(std::int64_t steps_done, bool is_rationed);
  [[nodiscard]] SessionMemory memory_now(bool on_device) const;

  // The device. These are in session_device.cpp.
  /// After every step: a device reports a step's work some time after its end.
  void poll_device();
  void wait_for_device();
  /// As `Session::tend_device`.
  bool tend_device();

  /// Runs `action` when the periods that have ended have reached the sink.
  void after_segments(std::function<void()> action) { recorder_.after_segments(std::move(action)); }
  /// Lets go of the engine. The results stay.
  void finish();

  [[nodiscard]] RowSnapshot copy_to(ProfileData& data, bool with_events, Cycles cycles) const;
  ProfileData end_cycle() { return recorder_.end_cycle(); }

 private:
  void attempt(const auto& action) {
    if (has_failed()) {
      return;
    }
    const std::int64_t start_ns = Clock::steady_now();
    try {
      action();
    } catch (const std::exception& error) {
      fail(error);
    }
    boundary_cost_ns_ += Clock::steady_now() - start_ns;
  }
  void note_blocks(std::vector<NotedBlock> blocks);
  void look_for_device(bool at_boundary);
  /// Lets a source that has failed step aside.
  void check_device();
  void mark_collecting();
  void close_window();
  void fail(const std::exception& error);

  RunInfo run_;
  DeviceSource device_;
  Recorder recorder_;
  std::unique_ptr<OperatorSource> engine_;
  std::shared_ptr<Watchlist> models_;
  std::optional<TensorInventory> inventory_;  ///< While memory is followed.
  std::atomic<bool> follows_memory_{false};
  std::int64_t boundary_cost_ns_ = 0;
  bool observing_ = false;
  bool warming_up_ = false;
  bool collecting_ = true;
  std::atomic<bool> skipping_{false};
  bool has_gaps_ = false;
  std::int64_t window_periods_ = 0;
  std::string failure_;
};

}  // namespace stepscope::detail
