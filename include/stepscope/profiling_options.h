#pragma once

#include <stepscope/lines.h>
#include <stepscope/peak.h>
#include <stepscope/profiler_activity.h>
#include <stepscope/rank_store.h>
#include <stepscope/schedule.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

namespace stepscope {

class Profiler;

namespace detail {
struct RunCommand;
}  // namespace detail

enum class TracePer : std::uint8_t { step, cycle, none, epoch };

enum class Engine : std::uint8_t {
  automatic,  ///< `native`, unless `activities` names a device, or only `kineto` can record it.
  native,     ///< Our own observer and CUPTI collector: all threads, and results at any time.
  kineto,     ///< LibTorch's profiler: one thread's work, reported a cycle at a time.
};

struct ProfilingOptions {
  /// A `Schedule`, or any function of the step, counted from the profiler's first. Unset: every
  /// step is recorded, as one cycle.
  std::function<ProfilerAction(std::int64_t)> schedule{};
  bool record_shapes = true;
  bool profile_memory = false;  ///< The host's, and that of a device that is recorded.
  bool with_flops = false;      ///< And bytes moved. It turns `record_shapes` on.
  bool with_stack = false;      ///< The line and stack that call each operator.
  /// Made if missing. Empty: nothing is written.
  std::filesystem::path output_dir{};
  TracePer trace_per = TracePer::step;
  bool gzip = false;
  /// Called on the stepping thread when a cycle ends. Inside it, `events()` and
  /// `export_chrome_trace()` cover that cycle alone.
  std::function<void(Profiler&)> on_trace_ready{};
  /// The share of step time, as in 0.01, that profiling may add. Every step is timed, and as many
  /// as it pays for are recorded, picked at random. It takes the place of a schedule.
  std::optional<double> overhead_budget{};
  /// For single events, at 32 bytes each; the oldest make room. 0 keeps statistics only.
  std::size_t max_event_bytes = std::size_t{256} << 20U;
  /// Distinct combinations of name, inputs, phase and layer. Past it, those with the least time and
  /// the fewest calls are folded into their operator's row.
  std::size_t max_keys = 20'000;
  /// For this run's traces; the oldest are deleted to stay under it.
  std::uint64_t max_disk_bytes = std::uint64_t{16} << 30U;
  Engine engine = Engine::automatic;
  /// Empty: the host, and a device if the process uses one. Otherwise at most one kind of device.
  /// If a device cannot be recorded, a message says why, and the host is recorded alone.
  std::set<ProfilerActivity> activities{};
  std::optional<int> rank{};  ///< Unset: from torchrun's, MPI's or Slurm's variables, or else 0.
  /// Starts each file's name. Empty: "<host>_<pid>".
  std::string worker_name{};
  /// False: results cover the latest cycle, as in `torch.profiler`. The summary still covers all.
  bool acc_events = true;
  /// False: steps are no row and no event. Traces still show them.
  bool step_rows = true;
  /// Credits calls to the user's ranges, as `watch` does. In Python, it also watches every model
  /// that is called.
  bool with_modules = false;
  /// What FLOP/s are set against: given, or from `measure_peak()`. Needs `with_flops` or
  /// `with_mfu`.
  Peak peak{};
  /// Shows steps, phases and layers to Nsight Systems, as NVTX ranges.
  bool nvtx = false;
  std::optional<int> world_size{};  ///< Unset: as for `rank`.
  /// Gives rank 0 every rank's summary as the run goes, and gives every rank its clock.
  RankStore store{};
  /// A rank that is silent for this long is reported, and not waited for.
  std::chrono::duration<double> store_timeout{30};
  /// Where no schedule names the steps, traces are written for the first 100 recorded steps, then
  /// for ever fewer, the slowest and the last. False writes them all.
  bool thin_traces = true;
  /// Samples of each thread's stack in a second, in every step. Fewer are taken if they would cost
  /// over 0.5% of the process's processor time. 0 takes none.
  double sample_rate = kDefaultSampleRate;
  /// Keeps the text round the slowest lines with the samples, for the report to show.
  bool with_source = true;
  /// Counts FLOPs for throughput and MFU, as `with_flops` does, but adds no columns to tables.
  bool with_mfu = false;
  /// Whether a `ProfilingHook` gives other hooks its metrics, whose names start with "stepscope/".
  bool log_metrics = true;
  /// A text file for Prometheus, which is replaced about once a second. Each rank of a job puts its
  /// number before the extension, as in "train.rank1.prom".
  std::filesystem::path prometheus_file{};
  /// Without `profile_memory`: follows the host's memory through this many steps from the start,
  /// for `analyze` alone. Later steps pay nothing for it.
  std::int64_t memory_steps = 0;
  /// Keeps each call's scalar arguments, for `Event::concrete_inputs` and traces. It turns
  /// `record_shapes` on.
  bool record_values = false;
  std::shared_ptr<const detail::RunCommand> run_command{};  ///< Set by `stepscope run` alone.
};

}  // namespace stepscope
