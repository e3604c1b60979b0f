#include <ATen/record_function.h>
#include <stepscope/stepscope.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <chrono>
#include <ctime>
#include <ranges>
#include <set>
#include <stdexcept>

#include "bench.h"

namespace bench {
namespace {

namespace fs = std::filesystem;

class Stopwatch {
 public:
  [[nodiscard]] double nanoseconds() const {
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start_)
        .count();
  }
  [[nodiscard]] RoundResult read() const {
    return {.nanoseconds = nanoseconds(), .processor_ns = processor_ns() - processor_start_ns_};
  }

 private:
  static double processor_ns() {
    timespec time{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (1e9 * static_cast<double>(time.tv_sec)) + static_cast<double>(time.tv_nsec);
  }

  double processor_start_ns_ = processor_ns();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

RoundResult run_plain(const Workload& workload) {
  const Stopwatch stopwatch;
  for (int step = 0; step < workload.steps_per_round; ++step) {
    workload.step();
  }
  return stopwatch.read();
}

/// The least that any observer of shapes can cost: LibTorch boxes the inputs, and nobody looks.
RoundResult run_floor(const Workload& workload) {
  static const at::CallbackHandle handle = at::addGlobalCallback(
      at::RecordFunctionCallback(
          [](const at::RecordFunction&) { return std::unique_ptr<at::ObserverContext>(); },
          [](const at::RecordFunction&, at::ObserverContext*) {})
          .needsInputs(true));
  at::reenableCallback(handle);
  const RoundResult result = run_plain(workload);
  at::disableCallback(handle);
  return result;
}

RoundResult run_stock(const Workload& workload, const fs::path& scratch) {
  namespace stock = torch::autograd::profiler;
  namespace impl = torch::profiler::impl;
  const Stopwatch stopwatch;
  const impl::ProfilerConfig config(impl::ProfilerState::KINETO, /*report_input_shapes=*/true);
  const std::set activities{impl::ActivityType::CPU};
  stock::prepareProfiler(config, activities);
  stock::enableProfiler(config, activities);
  run_plain(workload);
  const auto result = stock::disableProfiler();
  result->save(scratch / "stock.json");
  // Freeing its events takes it a while more, which is not counted.
  RoundResult round = stopwatch.read();
  round.ops = static_cast<std::int64_t>(result->events().size());
  return round;
}

RoundResult run_hook(const Workload& workload, stepscope::ProfilingOptions options) {
  options.sample_rate =
      0;  // A round is so short that starting the sampler would be most of its cost.
  const Stopwatch stopwatch;
  stepscope::Loop loop;
  auto& hook = loop.add<stepscope::ProfilingHook>(options);
  if (options.with_modules) {
    workload.watch(hook.profiler());
  }
  for ([[maybe_unused]] const int step :
       loop.epoch(std::views::iota(0, workload.steps_per_round))) {
    workload.step();
  }
  loop.finish();
  const RoundResult without_table = stopwatch.read();
  const std::string table =
      hook.key_averages({.group_by_input_shape = true}).table({.sort_by = "self_cpu_time_total"});
  RoundResult round = options.output_dir.empty() ? without_table : stopwatch.read();

  const stepscope::Losses losses = hook.profile().losses();
  const std::size_t traces_due = options.output_dir.empty() ? 0 : workload.steps_per_round;
  if (losses.dropped_events + losses.unkeyed_calls > 0 || hook.trace_files().size() != traces_due) {
    throw std::runtime_error("a round lost data, so its time means nothing:\n" + table);
  }
  round.estimated_cost_ns = 1000 * hook.profile().estimated_cost().value_or(0);
  return round;
}

/// Making and removing the ring, which a run does once, is left out.
RoundResult run_flight_recorder(const Workload& workload, const fs::path& scratch) {
  stepscope::Loop loop;
  auto& hook = loop.add<stepscope::FlightRecorderHook>(
      stepscope::FlightRecorderOptions{.output_dir = scratch,
                                       .min_extra_time = std::chrono::hours(1),
                                       .console = stepscope::Console([](std::string_view) {}),
                                       .operators = "always"});
  loop.step().end();
  const Stopwatch stopwatch;
  for ([[maybe_unused]] const int step :
       loop.epoch(std::views::iota(0, workload.steps_per_round))) {
    workload.step();
  }
  const RoundResult round = stopwatch.read();
  if (stepscope::load(hook.save().path).key_averages().size() < 2) {
    throw std::runtime_error("the flight recorder saw no operator, so its time means nothing");
  }
  loop.finish();
  return round;
}

}  // namespace

std::vector<double> gaps_between_steps_ns(const Workload& workload, bool with_idle_hook) {
  constexpr int kSteps = 1000;
  stepscope::Loop loop;
  if (with_idle_hook) {
    loop.add<stepscope::ProfilingHook>(
        stepscope::ProfilingOptions{.schedule = stepscope::Schedule{.wait = kSteps + 1}});
  }
  std::vector<double> gaps;
  Stopwatch since_body;
  for ([[maybe_unused]] const int step : loop.epoch(std::views::iota(0, kSteps))) {
    gaps.push_back(since_body.nanoseconds());
    workload.step();
    since_body = {};
  }
  loop.finish();
  return gaps;
}

RoundResult run_round(Variant variant, const Workload& workload, const fs::path& scratch) {
  switch (variant) {
    case Variant::unprofiled:
    case Variant::control:
      return run_plain(workload);
    case Variant::floor:
      return run_floor(workload);
    case Variant::idle_hook:
      return run_hook(workload,
                      {.schedule = stepscope::Schedule{.wait = workload.steps_per_round + 1}});
    case Variant::flight_recorder:
      return run_flight_recorder(workload, scratch);
    case Variant::statistics:
      return run_hook(workload, {.max_event_bytes = 0});
    case Variant::call_sites:
      return run_hook(workload, {.with_stack = true, .max_event_bytes = 0});
    case Variant::everything:
      return run_hook(
          workload,
          {.profile_memory = true, .with_flops = true, .max_event_bytes = 0, .with_modules = true});
    case Variant::everything_with_events:
      return run_hook(workload, {.profile_memory = true, .with_flops = true, .with_modules = true});
    case Variant::events:
      return run_hook(workload, {});
    case Variant::traces:
      return run_hook(workload, {.output_dir = scratch});
    case Variant::gzip_traces:
      return run_hook(workload, {.output_dir = scratch, .gzip = true});
    case Variant::kineto_traces:
      return run_hook(workload, {.output_dir = scratch, .engine = stepscope::Engine::kineto});
    case Variant::stock:
      return run_stock(workload, scratch);
  }
  throw std::logic_error("unknown variant");
}

}  // namespace bench
