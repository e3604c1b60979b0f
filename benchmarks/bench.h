#pragma once

#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope {
class Loop;
class Profiler;
}  // namespace stepscope

namespace bench {

struct Workload {
  std::string title;
  /// Short, so that every variant of a round meets the same state of the machine.
  int steps_per_round = 0;
  std::function<void()> step;
  std::function<void(stepscope::Profiler&)> watch;
};

/// "mlp", "cnn", "transformer" or "tiny", on one thread.
Workload make_workload(std::string_view name);

enum class Variant : std::uint8_t {
  unprofiled,
  control,  ///< Unprofiled too: what it seems to add is noise.
  floor,
  idle_hook,
  flight_recorder,
  statistics,
  call_sites,  ///< Statistics under `with_stack`.
  everything,  ///< Statistics with layers, memory and FLOPs too.
  events,
  everything_with_events,
  traces,
  gzip_traces,
  kineto_traces,
  stock,
};

/// An empty folder, for as long as this lives.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(path_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("stepscope-bench-" + std::to_string(getpid()));
};

inline double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

inline const char* verdict(bool met) {
  return met ? "met" : "MISSED";
}

struct RoundResult {
  double nanoseconds = 0;
  double processor_ns = 0;       ///< Of all threads.
  double estimated_cost_ns = 0;  ///< What our footer says.
  std::int64_t ops = 0;          ///< Counted by the stock variant alone.
};

/// Times one round from the profiler's start to its last output, which goes under `scratch`.
/// Throws if one of our variants lost anything.
RoundResult run_round(Variant variant, const Workload& workload,
                      const std::filesystem::path& scratch);

/// The time from the end of each step's body to the start of the next, in a `Loop` that has no hook
/// or one that is not recording. It shows a cost too small for whole rounds to tell from noise.
std::vector<double> gaps_between_steps_ns(const Workload& workload, bool with_idle_hook);

void report_overhead(const Workload& workload, int rounds, bool with_targets);
void report_budget(const Workload& workload, int seconds);
void report_memory(const Workload& workload, std::int64_t steps);

}  // namespace bench
