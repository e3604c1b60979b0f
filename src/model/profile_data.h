#pragma once

#include <stepscope/peak.h>
#include <stepscope/profile.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/compile_log.h"
#include "model/device.h"
#include "model/key.h"
#include "model/memory_use.h"
#include "model/samples.h"
#include "model/segment.h"
#include "model/statistics.h"
#include "model/step_log.h"
#include "model/step_totals.h"

namespace stepscope::detail {

inline constexpr auto kLossNames = std::to_array<std::pair<const char*, std::int64_t Losses::*>>({
    {"unkeyed_calls", &Losses::unkeyed_calls},
    {"cut_ranges", &Losses::cut_ranges},
    {"dropped_events", &Losses::dropped_events},
    {"evicted_events", &Losses::evicted_events},
    {"unwritten_traces", &Losses::unwritten_traces},
    {"deleted_traces", &Losses::deleted_traces},
    {"damaged_events", &Losses::damaged_events},
    {"dropped_device_records", &Losses::dropped_device_records},
});

enum class Source : std::uint8_t { capture, summary, our_trace, torch_trace };

/// As a torch trace describes it.
struct DeviceInfo {
  std::int64_t id = 0;
  std::string name{};
  std::int64_t total_bytes = 0;
  std::int64_t compute_major = 0;
};

inline constexpr const char* kCpp = "C++";
inline constexpr const char* kPython = "Python";

/// What is known when a session starts.
struct RunInfo {
  std::string engine{};
  std::string host{};
  std::int64_t pid = 0;
  std::int64_t rank = 0;
  bool has_shapes = false;
  bool has_tensor_lists = false;
  bool has_events = false;
  bool has_stacks = false;
  bool has_memory = false;
  bool has_step_rows = true;
  std::int64_t start_ns = 0;        ///< On the events' clock.
  std::int64_t unix_offset_ns = 0;  ///< Added to an event's time, it gives Unix time.
  std::string unseen{};             ///< What this engine cannot see, as a sentence.
  Source source = Source::capture;
  bool has_device_memory = false;
  bool has_flops = false;
  bool has_layers = false;  ///< Keys have their layers and ranges.
  Peak peak{};
  double overhead_budget = 0;   ///< 0 for none.
  std::int64_t world_size = 0;  ///< 0 if unknown.
  /// Part of `unix_offset_ns`: from this host's clock to rank 0's.
  std::int64_t clock_offset_ns = 0;
  std::vector<DeviceInfo> devices{};
  /// Of the `stepscope run` that started the process, if one did. Its processes are all one run.
  std::string command_id{};
  /// The launcher's name for the job, which its ranks share. Two names are never one run.
  std::string job_id{};
  std::string language{};     ///< The program's: `kCpp` or `kPython`, or empty if it is not known.
  bool has_requests = false;  ///< Its steps are requests: each has one thread, and they overlap.
  bool counts_flops =
      false;          ///< Keys have their work, though tables show it only with `has_flops`.
  std::string gpu{};  ///< The name of the one that the process uses, if that is known.
  std::int64_t memory_steps = 0;  ///< As the option, and 0 under `has_memory`. No file has it.
  bool records_values = false;    ///< As the option `record_values`. No file has it.
  bool records_device = false;    ///< So if there is no device work, none was launched.
};

/// In Unix time, by the clock of the run's own host.
inline std::int64_t local_start_ns(const RunInfo& run) {
  return run.start_ns + run.unix_offset_ns - run.clock_offset_ns;
}

inline void shift_clock(RunInfo& run, std::int64_t offset_ns) {
  run.unix_offset_ns += offset_ns - run.clock_offset_ns;
  run.clock_offset_ns = offset_ns;
}

/// The first and the last step that had a row's calls, which tell a one-off cost from a lasting
/// one.
struct StepRange {
  std::int64_t first = INT64_MAX;
  std::int64_t last = -1;

  /// True for calls in no step, and in a summary that does not say.
  [[nodiscard]] bool empty() const { return last < first; }
  void add(StepRange more) {
    first = std::min(first, more.first);
    last = std::max(last, more.last);
  }
};

struct StatisticsEntry {
  const Key* key = nullptr;
  std::shared_ptr<const ThreadInfo> thread{};
  Statistics statistics{};  ///< Of the time on the device, for a key that runs there.
  Amount device_ns{};
  NetBytes device_memory{};
  StepRange steps{};
};

inline void add_figures(StatisticsEntry& sum, const StatisticsEntry& more) {
  sum.statistics.merge(more.statistics);
  sum.device_ns += more.device_ns;
  sum.device_memory += more.device_memory;
  sum.steps.add(more.steps);
}

struct WorkerStatus;

struct ProfileData {
  RunInfo run{};
  std::int64_t steps = 0;
  std::int64_t recorded_steps = 0;
  bool omits_earlier_cycles = false;
  bool is_one_cycle = false;  ///< Its events are those of one cycle, and there may be others.
  std::int64_t observed_ranges = 0;
  std::int64_t cost_ns = 0;
  std::int64_t writing_ns = 0;  ///< Part of `cost_ns`.
  Tally unbudgeted{};           ///< The first steps, which are recorded whatever that costs.
  std::int64_t unbudgeted_cost_ns = 0;  ///< The part of `cost_ns` up to their end.
  Losses losses{};
  std::vector<std::string> notices{};  ///< Failures, and gaps that no counter describes.
  std::string step_rule{};  ///< How `stepscope run` found steps. It completes "a step is".
  std::string why_empty{};  ///< Shown only if there are no rows.

  std::vector<StatisticsEntry> entries{};
  Segments segments{};
  DeviceActivity device{};
  SampleSets samples{};
  /// When each loaded trace that has no step marks begins.
  std::vector<std::int64_t> unstepped_starts_ns{};
  /// If there are several. The profile is then their sum, and has no events of its own.
  std::vector<Profile> ranks{};
  StepTotals totals{};
  bool has_only_phase_totals = false;  ///< As a summary from the first release has.
  StepLog step_log{};
  CompileLog compiler{};
  std::int64_t peak_resident_bytes = 0;  ///< Of the process. 0 if unknown.
  std::int64_t peak_device_bytes = 0;  ///< By the device's allocator. Only a live session knows it.
  std::vector<MemoryUse> memory{};     ///< One for each device.
  LayerList layers{};
  std::shared_ptr<const Metadata> metadata{};
  std::shared_ptr<const void> key_storage{};  ///< Keeps every `Key` above alive.

  RunStatus status{};
  std::int64_t as_of_ns = 0;  ///< When it was taken, on the events' clock.
  /// When the next run in its folder took over, in Unix time.
  std::int64_t next_run_ns = INT64_MAX;
  bool is_thinned = false;  ///< Some of the recorded steps have no trace file, on purpose.
  /// Why its step times may not be those of one whole run, so that no gate can rely on them.
  std::vector<std::string> unfit{};
  std::filesystem::path folder{};  ///< The run folder that it was loaded from, if any.
  std::shared_ptr<const std::vector<WorkerStatus>>
      workers{};  ///< What flight recorders left there.
};

/// Adds the totals, events and warnings of `more`, whose keys the caller must keep alive.
void append(ProfileData& sum, const ProfileData& more);

/// What a session's segments launched.
STEPSCOPE_API DeviceActivity device_activity_of(const Segments& segments);

/// Restores the order of `device.work`, which `append` may break.
void sort_device_work(DeviceActivity& device);

/// Throws unless the profile is of one rank. `action` completes "cannot".
void require_one_rank(const ProfileData& data, const char* action);

/// Throws `std::invalid_argument` unless both rates are numbers of 0 or more.
STEPSCOPE_API void check_peak(const Peak& peak);

/// What an overhead budget is a share of: the time of the steps that it covers or, for requests and
/// for a program with no steps, the run's.
STEPSCOPE_API std::int64_t budgeted_ns(const ProfileData& data);

/// True if a budget has left steps unrecorded, so that the recorded ones are slower than most.
inline bool has_faster_steps(const ProfileData& data) {
  return data.run.overhead_budget > 0 && !data.run.has_requests &&
         data.step_log.statistics.count > data.recorded_steps;
}

/// As `Profile::measured_overhead`.
std::optional<double> measured_overhead(const ProfileData& data);

/// Completes "because", for a profile that has no events.
const char* why_no_events(const RunInfo& run);

/// What a view counts beside training.
struct Included {
  bool validation = false;
  bool outside_steps = false;
};

inline bool is_in_tables(const Key& key, const RunInfo& run, Included included = {}) {
  return makes_row(key.kind) && (run.has_step_rows || key.kind != RangeKind::step) &&
         (included.validation || !key.in_validation) &&
         (included.outside_steps || !key.outside_steps);
}

constexpr double to_microseconds(std::int64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1000;
}

}  // namespace stepscope::detail
