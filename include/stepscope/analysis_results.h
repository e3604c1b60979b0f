#pragma once

#include <stepscope/layers.h>
#include <stepscope/lines.h>
#include <stepscope/memory.h>
#include <stepscope/shape.h>
#include <stepscope/throughput.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The parts of an `Analysis`. Fields have the names that they have in JSON, and docs/analyses.md
// defines them. Times are microseconds.

namespace stepscope {

/// Each instant goes to the first part that covers it, so the parts add up to `total`.
struct StepParts {
  double kernel = 0;
  double memcpy = 0;
  double memset = 0;
  double communication = 0;
  double runtime = 0;
  double data_loader = 0;
  double cpu_exec = 0;
  double other = 0;
  double total = 0;
};

struct NamedTime {
  std::string name{};
  double time_us = 0;
};

struct StepAnalysis {
  std::optional<std::int64_t> step{};  ///< None if the trace has no step marks.
  double start_us = 0;                 ///< Since the first event of any rank.
  StepParts parts_us{};
  std::vector<NamedTime> phases{};  ///< They add up to the step's time on the host.
};

struct DeviceAnalysis {
  std::int64_t kernels = 0;
  double span_us = 0;
  double idle_us = 0;
  double compute_us = 0;
  double communication_us = 0;
  double overlap_us = 0;
  double tensor_core_share = 0;  ///< Of the time in compute kernels.
};

struct StreamAnalysis {
  std::int64_t device = 0;
  std::int64_t stream = 0;
  double busy_us = 0;
  double host_wait_us = 0;
  double kernel_wait_us = 0;
  double other_idle_us = 0;
  std::int64_t max_queue_length = 0;
  double mean_queue_length = 0;
  double queue_full_us = 0;
};

struct KernelAnalysis {
  std::string name{};
  std::int64_t calls = 0;
  double total_us = 0;
  double mean_us = 0;
  double min_us = 0;
  double max_us = 0;
  std::string op{};  ///< The one that launched most of its time. Empty if unknown.
  std::optional<double> occupancy_percent{};
  std::optional<double> blocks_per_sm{};
  bool uses_tensor_cores = false;
};

/// The calls of one name that launched device work.
struct LaunchAnalysis {
  std::string name{};
  std::int64_t calls = 0;
  double host_us = 0;
  double device_us = 0;
  double delay_us = 0;
  std::int64_t shorter_than_launch = 0;
  std::int64_t slow_calls = 0;
  std::int64_t long_delays = 0;
};

struct CopyAnalysis {
  std::string direction{};
  std::int64_t calls = 0;
  double time_us = 0;
  std::optional<std::int64_t> bytes{};
  std::optional<double> bandwidth_gb_s{};
};

struct SequenceAnalysis {
  std::string op{};
  std::vector<std::string> kernels{};
  std::int64_t count = 0;
  double device_us = 0;
  double host_us = 0;
};

/// Summed over the steps. The six parts add up to `total_us`.
struct CriticalPath {
  double host_us = 0;
  double data_loading_us = 0;
  double compute_us = 0;
  double communication_us = 0;
  double launch_delay_us = 0;
  double kernel_gaps_us = 0;
  double total_us = 0;
  /// The operators and device work on the path, longest first.
  std::vector<NamedTime> contributors{};
};

/// Collectives of one name, group and size. Times are means.
struct CollectiveAnalysis {
  std::string name{};
  std::string group{};
  std::optional<std::int64_t> bytes{};
  std::int64_t count = 0;
  double latency_us = 0;
  // These two need the same collective on two ranks or more.
  std::optional<double> transfer_us{};
  std::optional<double> wait_us{};
  std::optional<double> bandwidth_gb_s{};
};

/// The counted calls of one operator with one set of shapes.
struct OperatorWork {
  std::string op{};
  std::vector<Shape> input_shapes{};
  bool other_shapes = false;  ///< As in `KeyAverage`.
  std::int64_t calls = 0;
  double flops = 0;
  std::optional<double> bytes_moved{};
  std::optional<double> time_us{};
  std::optional<double> flops_per_second{};
  std::optional<double> arithmetic_intensity{};
  std::optional<double> peak_share{};
  std::string bound{};  ///< "compute" or "memory", if both peaks are known.
};

struct WorkAnalysis {
  double flops = 0;
  double backward_flops = 0;  ///< Part of `flops`.
  double counted_share = 0;   ///< Of the time in operators, the part in those with a formula.
  std::optional<double> peak_flops_per_second{};
  std::optional<double> peak_bytes_per_second{};
  std::vector<OperatorWork> operators{};  ///< Most FLOPs first.
};

/// Something to fix. docs/findings.md has the rules.
struct Finding {
  std::string id{};
  std::string message{};  ///< The evidence.
  std::string change_in_cpp{};
  std::string change_in_python{};
  // For each step, where they can be derived.
  std::optional<double> estimated_saving_us{};
  std::optional<double> estimated_saving_bytes{};
  std::optional<Location> location{};  ///< The user's line, if it has a place that is known.
  std::vector<std::int64_t> ranks{};   ///< Those that have it.
  /// The time that it took in all, for a cost that does not come again in each step.
  std::optional<double> one_off_cost_us{};
};

/// How one time for each step differs between the ranks.
struct RankSpread {
  std::string name{};
  std::string kind{};  ///< "step", "phase" or "op". An operator's time is its self time.
  double min_us = 0;
  double median_us = 0;
  double max_us = 0;
  std::int64_t min_rank = 0;
  std::int64_t max_rank = 0;
};

/// Of every step, recorded or not, less any validation in it.
struct StepTimeSummary {
  double mean = 0;
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
  std::int64_t slowest_step = 0;
};

struct SlowStep {
  std::int64_t step = 0;
  double time_us = 0;
};

/// Something that happens now and then, over the whole run.
struct Occurrences {
  std::int64_t count = 0;
  double time_us = 0;
};

struct RankAnalysis {
  std::int64_t rank = 0;
  std::int64_t step_count = 0;
  std::optional<StepParts> mean_step_us{};  ///< None without events.
  std::vector<NamedTime> mean_phases{};
  std::vector<StepAnalysis> steps{};
  double loader_workers_us = 0;  ///< Operators on loader threads, which are in no step's parts.
  std::optional<CriticalPath> critical_path{};

  std::optional<DeviceAnalysis> device{};  ///< Without it, the lists below are empty.
  std::vector<StreamAnalysis> streams{};
  std::vector<KernelAnalysis> kernels{};
  std::vector<LaunchAnalysis> launches{};
  std::vector<CopyAnalysis> copies{};
  std::vector<SequenceAnalysis> sequences{};

  // For each step, in collectives that were matched across ranks.
  std::optional<double> waited_us{};
  std::optional<double> held_up_others_us{};

  // These cover all recorded steps, and need no events.
  std::vector<LayerRow> layers{};
  std::vector<LayerRow> ranges{};
  std::vector<MemoryAnalysis> memory{};
  std::optional<WorkAnalysis> work{};

  // As in `Lines`.
  std::vector<LineRow> lines{};
  std::optional<GarbageCollection> gc{};

  // These cover the whole run, recorded or not.
  std::string step_rule{};  ///< What `stepscope run` took for a step. Empty for other runs.
  std::optional<StepTimeSummary> step_times{};
  std::vector<SlowStep> slowest_steps{};  ///< Up to ten, the slowest first.
  double setup_us = 0;                    ///< Before the first step.
  // Only `stepscope run` knows these two. They leave out validation and checkpoints.
  double between_steps_us = 0;
  double teardown_us = 0;
  Occurrences validation{};
  Occurrences checkpoints{};  ///< Those that `stepscope run` or an adapter saw the program save.
  std::optional<Throughput> throughput{};             ///< None without steps.
  std::optional<WallTime> wall_time{};                ///< None without steps, and for requests.
  std::vector<LossPoint> loss{};                      ///< At most 512 points.
  std::optional<std::int64_t> peak_resident_bytes{};  ///< Of the whole process.
};

}  // namespace stepscope
