#include "capture/options.h"

#include <unistd.h>

#include <stdexcept>
#include <string>

#include "capture/process.h"
#include "profile/text.h"

namespace stepscope::detail {
namespace {

void refuse(bool condition, const std::string& message) {
  if (condition) {
    throw std::invalid_argument("stepscope: " + message);
  }
}

void refuse_unavailable(bool asked, const std::string& option, const std::string& remedy) {
  refuse(asked, option + " is not available in this release; " + remedy);
}

void check_files(const ProfilingOptions& options) {
  const std::string& worker = options.worker_name;
  constexpr std::size_t kLongestWorkerName = 200;  // File names end at 255 bytes.
  refuse(worker.find('/') != std::string::npos || printable(worker) != worker ||
             worker.size() > kLongestWorkerName,
         "worker_name \"" + printable(worker) +
             "\" cannot start a file's name; use up to 200 bytes of text with no '/', and put "
             "folders in output_dir");
  refuse(options.max_disk_bytes == 0,
         "max_disk_bytes is 0; raise it, or set trace_per = TracePer::none to write no traces");
  refuse(options.output_dir.empty() &&
             (options.gzip || options.max_disk_bytes != ProfilingOptions().max_disk_bytes),
         std::string(options.gzip ? "gzip" : "max_disk_bytes") +
             " is for the files in output_dir, which is not set");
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
    const std::string budget = "overhead_budget = " + std::to_string(*options.overhead_budget);
    refuse(static_cast<bool>(options.schedule),
           budget + " and a schedule both choose the steps to record; keep only the schedule");
    refuse_unavailable(true, budget, "use a schedule to record fewer steps");
  }
  check_peak(options.peak);
  refuse(!options.with_flops && options.peak.flops_per_second + options.peak.bytes_per_second > 0,
         "peak is for the figures of with_flops, which is not set");
  refuse(options.with_stack && !is_python_process(),
         "with_stack records Python's frames, and this is no Python process; mark code with Scope");
  refuse(options.engine == Engine::native && options.with_stack,
         "with_stack needs the kineto engine; leave engine at Engine::automatic");
  refuse_unavailable(options.activities.contains(ProfilerActivity::cuda), "ProfilerActivity::cuda",
                     "use ProfilerActivity::cpu alone, which times the host side of each operator");
  refuse(!options.activities.contains(ProfilerActivity::cpu),
         "activities is empty, so nothing would be recorded; add ProfilerActivity::cpu");
  refuse(options.max_keys == 0, "max_keys is 0; use 1 or more (the default is 20000)");
  refuse(options.engine > Engine::kineto, "engine is " +
                                              std::to_string(static_cast<int>(options.engine)) +
                                              "; use Engine::automatic, native or kineto");
  refuse(options.rank.value_or(0) < 0,
         "rank is " + std::to_string(options.rank.value_or(0)) + "; use 0 or more");
  check_files(options);
}

bool uses_kineto(const ProfilingOptions& options) {
  return options.engine == Engine::kineto || options.with_stack;
}

RunInfo describe_options(const ProfilingOptions& options) {
  return {.engine = uses_kineto(options) ? "kineto" : "native",
          .host = host_name(),
          .pid = ::getpid(),
          .rank = options.rank.value_or(0),
          .has_shapes = options.record_shapes || options.with_flops,
          .has_tensor_lists = true,
          .has_events = options.max_event_bytes > 0,
          .has_stacks = options.with_stack,
          .has_memory = options.profile_memory,
          .has_step_rows = options.step_rows,
          .has_flops = options.with_flops,
          .has_layers = options.with_modules,
          .peak = options.peak};
}

}  // namespace stepscope::detail
