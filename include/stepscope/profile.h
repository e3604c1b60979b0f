#pragma once

#include <stepscope/events.h>
#include <stepscope/export.h>
#include <stepscope/key_averages.h>
#include <stepscope/layers.h>
#include <stepscope/lines.h>
#include <stepscope/run_status.h>
#include <stepscope/step_history.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace stepscope {

namespace detail {
struct ProfileData;
/// The user's own top-level keys for traces, each with its value as JSON text.
using Metadata = std::map<std::string, std::string>;
}  // namespace detail

/// Whatever was dropped or cut short. In a live profile, only `unkeyed_calls`, `cut_ranges` and
/// `dropped_device_records` touch the statistics.
struct Losses {
  std::int64_t unkeyed_calls = 0;     ///< Past `max_keys`: in the totals, but without shapes.
  std::int64_t cut_ranges = 0;        ///< Still open when recording stopped, and closed there.
  std::int64_t dropped_events = 0;    ///< Found no room under `max_event_bytes`: in no trace.
  std::int64_t evicted_events = 0;    ///< Made room for newer ones: in files, but not `events()`.
  std::int64_t unwritten_traces = 0;  ///< The disk was too slow or failed, or the folder vanished.
  std::int64_t deleted_traces = 0;    ///< Removed, oldest first, to stay under `max_disk_bytes`.
  std::int64_t damaged_events = 0;    ///< In a file that was loaded, and could not be read.
  /// Kernels, copies and runtime calls that found no buffer, or came too late for their step.
  std::int64_t dropped_device_records = 0;
};

/// What was recorded, as an immutable value. Copies are cheap.
class STEPSCOPE_API Profile {
 public:
  explicit Profile(std::shared_ptr<const detail::ProfileData> data) : data_(std::move(data)) {}

  [[nodiscard]] KeyAverages key_averages(const GroupingOptions& grouping = {}) const;
  [[nodiscard]] EventList events(const EventOptions& options = {}) const;
  /// Time, memory and FLOPs for each layer, or each user range. They throw unless a model was
  /// watched or `with_modules` was on.
  [[nodiscard]] LayerTree layers() const;
  [[nodiscard]] LayerTree ranges() const;
  /// The user's lines by time, from samples, or else from the stacks that `with_stack` recorded.
  [[nodiscard]] Lines lines(const LinesOptions& options = {}) const;

  [[nodiscard]] std::int64_t recorded_steps() const;
  /// The lowest, if there are several.
  [[nodiscard]] std::int64_t rank() const;
  /// One profile for each rank, in order. A profile of several has their summed statistics; single
  /// events are had from each of these.
  [[nodiscard]] std::vector<Profile> ranks() const;
  /// "native" or "kineto", or "torch.profiler" for a trace that it wrote.
  [[nodiscard]] const std::string& engine() const;
  [[nodiscard]] const Losses& losses() const;
  /// For a loaded profile: which of its folder's runs it is, and whether that run finished.
  [[nodiscard]] const RunStatus& run_status() const;
  /// The losses and failures, as sentences.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// The time that profiling added, in microseconds and on all threads. None for a trace.
  [[nodiscard]] std::optional<double> estimated_cost() const;
  /// Under an `overhead_budget`, that cost as a fraction of the time in steps.
  [[nodiscard]] std::optional<double> measured_overhead() const;
  /// Empty for a trace, which knows only the steps in it.
  [[nodiscard]] StepHistory step_history() const;

  [[nodiscard]] const detail::ProfileData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::ProfileData> data_;
};

/// One profile for profiles that this process made one after another, with the same options.
STEPSCOPE_API Profile combine(const std::vector<Profile>& profiles);

/// Folded stacks for a flame graph: a line for each path through frames, ranges, layers and
/// operators, with its self time in microseconds. Time outside operators is split by samples.
STEPSCOPE_API std::string folded_stacks(const Profile& profile);

}  // namespace stepscope
