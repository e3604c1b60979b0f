#include "capture/session/options.h"

#include <stepscope/require.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>

#include "base/text.h"
#include "capture/cupti/accelerator.h"
#include "capture/cupti/device_feed.h"
#include "capture/cupti/nvtx.h"
#include "capture/job/rank.h"
#include "capture/session/process.h"
#include "formats/flight/layout.h"
#include "run_folder/run_command.h"

namespace stepscope::detail {
namespace {

void refuse(bool condition, const std::string& message) {
  if (condition) {
    throw std::invalid_argument("stepscope: " + message);
  }
}

void check_activities(const std::set<ProfilerActivity>& activities, bool is_native) {
  if (activities.empty()) {
    return;
  }
  const ProfilerActivity last = *activities.rbegin();
  refuse(last > ProfilerActivity::privateuse1, "activities has " +
                                                   std::to_string(static_cast<int>(last)) +
                                                   ", which is no ProfilerActivity");
  refuse(device_in(activities).value_or(last) != last,
         "activities has two kinds of device, and LibTorch runs on one; keep that one");
  refuse(is_native && last > ProfilerActivity::cuda,
         std::string(name_of(last)) + " can be recorded only by a profiler with the kineto engine");
}

/// For a profiler's options, or a flight recorder's.
void check_ranks(const auto& options) {
  require_at_least("world_size", options.world_size.value_or(1), 1);
  const RankInJob place = find_rank(options.rank, options.world_size);
  refuse(options.world_size && place.rank >= place.world_size,
         "rank " + std::to_string(place.rank) + " is not below world_size, which is " +
             std::to_string(place.world_size));
  const RankStore& store = options.store;
  if (!store) {
    return;
  }
  constexpr int kLastPort = 65535;
  const bool is_tcp = !store.host.empty() || store.port != 0;
  refuse((store.existing ? 1 : 0) + (is_tcp ? 1 : 0) + (store.path.empty() ? 0 : 1) > 1,
         "store names more than one store; use RankStore::tcp, RankStore::file or a pointer");
  refuse(is_tcp && (store.host.empty() || store.port < 1 || store.port > kLastPort),
         "store is \"" + printable(store.host) + ":" + std::to_string(store.port) +
             "\"; give a host, and a port from 1 to 65535");
  refuse(place.world_size == 0 || place.rank >= place.world_size,
         "store needs to know the job's ranks; set rank and world_size");
}

void check_job(const ProfilingOptions& options) {
  check_ranks(options);
  const std::chrono::duration<double> timeout = options.store_timeout;
  refuse(!options.store && timeout != ProfilingOptions().store_timeout,
         "store_timeout is for store, which is not set");
  const bool is_sane = timeout.count() > 0 && timeout <= std::chrono::days(1);
  refuse(!is_sane, "store_timeout is " + format_number(timeout.count()) +
                       " s; use more than 0, and up to a day");
}

void check_worker(const std::string& worker, std::optional<int> rank) {
  constexpr std::size_t kLongestWorkerName = 200;  // File names end at 255 bytes.
  refuse(worker.find('/') != std::string::npos || printable(worker) != worker ||
             worker.size() > kLongestWorkerName,
         "worker_name \"" + printable(worker) +
             "\" cannot start a file's name; use up to 200 bytes of text with no '/', and put "
             "folders in output_dir");
  require_at_least("rank", rank.value_or(0), 0);
}

void check_files(const ProfilingOptions& options) {
  check_worker(options.worker_name, options.rank);
  refuse(options.max_disk_bytes == 0,
         "max_disk_bytes is 0; raise it, or set trace_per = TracePer::none to write no traces");
  const bool joins_steps =
      options.trace_per == TracePer::cycle || options.trace_per == TracePer::epoch;
  for (const auto& [name, is_set] :
       {std::pair("gzip", options.gzip), std::pair("trace_per", joins_steps),
        std::pair("thin_traces", !options.thin_traces),
        std::pair("max_disk_bytes", options.max_disk_bytes != ProfilingOptions().max_disk_bytes)}) {
    refuse(is_set && options.output_dir.empty(),
           std::string(name) + " is for the files in output_dir, which is not set");
    refuse(is_set && options.max_event_bytes == 0,
           std::string(name) + " is for traces, and max_event_bytes = 0 keeps no events for them");
  }
  refuse(!options.worker_name.empty() && options.output_dir.empty() && !options.store,
         "worker_name is for the files in output_dir, which is not set");
  refuse(options.trace_per > TracePer::epoch,
         "trace_per is " + std::to_string(static_cast<int>(options.trace_per)) +
             "; use TracePer::step, cycle, epoch or none");
}

}  // namespace

void check_options(const ProfilingOptions& options) {
  if (const auto* schedule = options.schedule.target<Schedule>()) {
    schedule->validate();
  }
  if (options.overhead_budget) {
    const std::string budget = "overhead_budget = " + format_number(*options.overhead_budget);
    refuse(static_cast<bool>(options.schedule),
           budget + " and a schedule both choose the steps to record; keep only one");
    const bool is_fraction = *options.overhead_budget > 0 && *options.overhead_budget <= 1;
    refuse(!is_fraction, budget + "; use a fraction above 0 and up to 1, as in 0.01 for 1%");
  }
  refuse(options.record_values && options.max_event_bytes == 0,
         "record_values is for events and traces, and max_event_bytes = 0 keeps no events");
  check_peak(options.peak);
  refuse(!options.with_flops && !options.with_mfu &&
             options.peak.flops_per_second + options.peak.bytes_per_second > 0,
         "peak is for the figures of with_flops or with_mfu, and neither is set");
  refuse(
      options.with_mfu && !options.record_shapes && !options.with_flops && !options.record_values,
      "with_mfu counts FLOPs from shapes, and record_shapes is off; turn that on");
  refuse(!options.prometheus_file.empty() && !options.prometheus_file.has_filename(),
         "prometheus_file \"" + printable(options.prometheus_file.string()) +
             R"(" names no file; give one such as "train.prom")");
  refuse(options.with_stack && !is_python_process() && uses_kineto(describe_options(options)),
         "with_stack finds C++ call sites only with the native engine; use Engine::native");
  require_at_least("memory_steps", options.memory_steps, 0);
  refuse(options.memory_steps > 0 && options.profile_memory,
         "profile_memory follows memory through every step; leave memory_steps out");
  const bool chose_engine = options.engine != Engine::automatic || !options.activities.empty();
  refuse(options.memory_steps > 0 && chose_engine && uses_kineto(describe_options(options)),
         "memory_steps needs the native engine; use Engine::native, or profile_memory");
  check_sample_rate(options.sample_rate, "sample_rate");
  check_activities(options.activities, options.engine == Engine::native);
  refuse(options.nvtx && !has_nvtx(),
         "nvtx needs a stepscope that was built with the CUDA Toolkit installed");
  refuse(options.max_keys == 0, "max_keys is 0; use 1 or more (the default is 20000)");
  refuse(options.engine > Engine::kineto, "engine is " +
                                              std::to_string(static_cast<int>(options.engine)) +
                                              "; use Engine::automatic, native or kineto");
  check_files(options);
  check_job(options);
}

void check_options(const FlightRecorderOptions& options) {
  refuse(options.output_dir.empty(), "output_dir is empty; a flight recorder needs a folder");
  check_worker(options.worker_name, options.rank);
  refuse(options.activities.empty(),
         "activities is empty, so nothing would be recorded; add ProfilerActivity::cpu");
  check_activities(options.activities, true);
  check_ranks(options);
  check_sample_rate(options.sample_rate, "sample_rate");
  refuse(options.operators != "auto" && options.operators != "always",
         "operators is \"" + printable(options.operators) + R"("; use "auto" or "always")");
  require_at_least("steps_before", options.steps_before, 0);
  require_at_least("slow_factor", options.slow_factor, 1);
  require_at_least("min_extra_time", options.min_extra_time.count(), 0);
  require_at_least("min_interval", options.min_interval.count(), 0);
  require_at_least("max_incidents", options.max_incidents, 1);
  refuse(options.ring_bytes < kSmallestRing || options.ring_bytes > kLargestRing,
         "ring_bytes is " + std::to_string(options.ring_bytes) + "; use 256 KiB to 4 GiB");
  if (const std::optional<int> signal = options.save_on_signal) {
    const bool is_free =
        *signal == SIGUSR1 || *signal == SIGUSR2 || (*signal >= SIGRTMIN && *signal <= SIGRTMAX);
    refuse(!is_free, "save_on_signal is " + std::to_string(*signal) +
                         "; use SIGUSR1, SIGUSR2 or a real-time signal. The ring outlives a fatal "
                         "one without a handler");
  }
}

std::string worker_name_or_default(const std::string& worker_name) {
  return worker_name.empty() ? host_name() + "_" + std::to_string(::getpid()) : worker_name;
}

namespace {

/// The one place where `Engine::automatic` is decided.
bool needs_kineto(const ProfilingOptions& options) {
  if (options.engine != Engine::automatic) {
    return options.engine == Engine::kineto;
  }
  // Only the native engine knows call sites in C++.
  const bool finds_cpp_sites = options.with_stack && !is_python_process();
  if (options.activities.empty()) {
    // The native engine sees every thread and has results at any time, so a program that did not
    // ask for a device loses it only where nothing else can record the device.
    const std::optional<ProfilerActivity> used = used_device();
    return used && !finds_cpp_sites && !options.run_command && !options.nvtx &&
           !libtorch_profiler_is_running() && !(has_collector_for(*used) && can_open_cuda_feed());
  }
  const std::optional<ProfilerActivity> named = device_in(options.activities);
  return named && libtorch_has_device(*named) && !is_cuda_feed_open() &&
         !(finds_cpp_sites && named == ProfilerActivity::cuda);
}

}  // namespace

RunInfo describe_options(const ProfilingOptions& options) {
  const RankInJob place = find_rank(options.rank, options.world_size);
  const bool is_kineto = needs_kineto(options);
  return {.engine = is_kineto ? "kineto" : "native",
          .host = host_name(),
          .pid = ::getpid(),
          .rank = place.rank,
          .has_shapes = options.record_shapes || options.with_flops || options.record_values,
          .has_tensor_lists = true,
          .has_events = options.max_event_bytes > 0,
          .has_stacks = options.with_stack,
          .has_memory = options.profile_memory,
          .has_step_rows = options.step_rows,
          .has_flops = options.with_flops,
          .has_layers = options.with_modules,
          .peak = options.peak,
          .overhead_budget = options.overhead_budget.value_or(0),
          .world_size = place.world_size,
          .command_id = options.run_command ? options.run_command->id : "",
          .job_id = find_job_id(),
          .language = is_python_process() ? kPython : kCpp,
          .has_requests = options.run_command && options.run_command->has_requests,
          .counts_flops = options.with_flops || options.with_mfu,
          .memory_steps = is_kineto ? 0 : options.memory_steps,
          .records_values = options.record_values};
}

}  // namespace stepscope::detail
