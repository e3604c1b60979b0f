#include <stepscope/core.h>
#include <catch2/generators/catch_generators_range.hpp>

#include <map>

#include "model/step_totals.h"
#include "support/checks.h"
#include "support/random_trace.h"
#include "support/scripted_run.h"

namespace test {
namespace {

using Times = std::map<std::string, double>;

Times by_name(const std::vector<stepscope::NamedTime>& parts) {
  Times times;
  for (const auto& part : parts) {
    times[part.name] = part.time_us;
  }
  return times;
}

Times by_name(const stepscope::StepParts& parts) {
  Times times;
  for (const auto& [name, part] : stepscope::detail::kStepParts) {
    if (parts.*part != 0) {
      times[name] = parts.*part;
    }
  }
  return times;
}

stepscope::RankAnalysis only_rank(const MadeUpTrace& trace) {
  return analyze(trace.profile()).ranks.at(0);
}

TEST_CASE("each instant of a step goes to the first part that covers it") {
  MadeUpTrace trace;
  trace.step(4, {0, 100});
  trace.op("aten::mm", {0, 80});
  trace.range("enumerate(DataLoader)#x.__next__", {0, 63});
  trace.call("cudaMalloc", {0, 48});
  trace.range("gloo:all_reduce", {0, 35}, 3);
  trace.work("gpu_memset", "Memset", {0, 24}, 0, 1);
  trace.work("gpu_memcpy", "Memcpy", {0, 15}, 0, 2);
  trace.kernel("gemm", {0, 7}, 0, 3);
  CHECK(by_name(only_rank(trace).steps.at(0).parts_us) == Times{{"kernel", 7},
                                                                {"memcpy", 8},
                                                                {"memset", 9},
                                                                {"communication", 11},
                                                                {"runtime", 13},
                                                                {"data_loader", 15},
                                                                {"cpu_exec", 17},
                                                                {"other", 20},
                                                                {"total", 100}});
}

TEST_CASE("a step runs from when the device is free until its own work has ended") {
  MadeUpTrace trace;
  trace.kernel("earlier", {0, 130}, 0);
  trace.step(0, {100, 200});
  trace.kernel("first", {140, 260}, trace.launch({110, 120}));
  trace.step(1, {200, 300});
  trace.kernel("second", {260, 400}, trace.launch({210, 220}));
  trace.step(2, {300, 350});
  const auto steps = only_rank(trace).steps;
  REQUIRE(steps.size() == 3);
  CHECK((steps[0].start_us == 130 && steps[0].parts_us.total == 130));
  CHECK((steps[1].start_us == 260 && steps[1].parts_us.total == 140));
  CHECK(steps[2].parts_us.total == 0);
}

TEST_CASE("with no step marks, the operators' span is one step") {
  MadeUpTrace trace;
  trace.op("aten::add", {10, 20});
  trace.op("aten::mul", {25, 40}, 2);
  const auto analysis = analyze(trace.profile());
  CHECK(analysis.ranks.at(0).step_count == 1);
  CHECK(by_name(analysis.ranks[0].steps.at(0).parts_us) ==
        Times{{"cpu_exec", 25}, {"other", 5}, {"total", 30}});
  CHECK_FALSE(analysis.ranks[0].device);
  CHECK_THAT(analysis.to_text(),
             ContainsSubstring("no step marks") && ContainsSubstring("no device work"));
}

TEST_CASE(
    "a live profile splits into data, phases, hooks and a remainder, without loader workers") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto span = [&](RangeKind kind, const char* name, std::int64_t start, std::int64_t end) {
    run.open_span(kind, name, start * 1000);
    run.close_span(kind, name, end * 1000);
  };
  span(RangeKind::phase, "data", 0, 20);
  run.open_span(RangeKind::phase, "compute", 20'000);
  span(RangeKind::phase, "inner", 25, 30);
  run.close_span(RangeKind::phase, "compute", 50'000);
  span(RangeKind::hook, "Slow", 60, 110);
  run.op("aten::stack", 10'000, 100'000, {.thread = 1});
  run.close_step(110'000);

  const auto rank = analyze(run.profile()).ranks.at(0);
  CHECK(by_name(rank.mean_phases) ==
        Times{{"data", 20}, {"compute", 25}, {"inner", 5}, {"hook: Slow", 50}, {"remainder", 10}});
  CHECK(by_name(rank.steps.at(0).parts_us) ==
        Times{{"data_loader", 20}, {"cpu_exec", 30}, {"other", 60}, {"total", 110}});
  CHECK(rank.loader_workers_us == 90);
}

TEST_CASE("the phases of torch's traces are inferred, over accumulated passes too") {
  MadeUpTrace trace;
  trace.step(0, {0, 200});
  trace.range("enumerate(DataLoader)#x.__next__", {0, 10});
  for (const std::int64_t start : {10, 80}) {
    trace.op("aten::mm", {start, start + 5});
    trace.op("aten::relu", {start + 15, start + 20});
    trace.op("autograd::engine::evaluate_function: A", {start + 25, start + 30}, 2);
    trace.op("autograd::engine::evaluate_function: B", {start + 50, start + 55}, 2);
  }
  trace.range("gloo:all_reduce", {130, 150}, 3);
  trace.range("Optimizer.step#SGD.step", {150, 180});
  trace.op("aten::item", {185, 190});
  CHECK(by_name(only_rank(trace).mean_phases) == Times{{"data", 10},
                                                       {"forward", 40},
                                                       {"backward", 60},
                                                       {"communication", 15},
                                                       {"optimizer", 30},
                                                       {"remainder", 45}});
}

TEST_CASE("a step without backward is forward, and a prefetching thread holds nothing up") {
  MadeUpTrace trace;
  trace.step(0, {0, 100});
  trace.range("train_step", {0, 100});
  trace.op("aten::mm", {0, 60});
  trace.range("gloo:all_gather", {60, 90}, 3);
  trace.range("enumerate(DataLoader)#x.__next__", {0, 90}, 2);
  const auto rank = only_rank(trace);
  CHECK(by_name(rank.mean_phases) ==
        Times{{"forward", 60}, {"communication", 30}, {"remainder", 10}});
  CHECK(rank.loader_workers_us == 90);
}

TEST_CASE("the parts of a step, its phases and the critical path each add up") {
  const unsigned seed = GENERATE(range(0U, 300U));
  CAPTURE(seed);
  const auto profile = random_gpu_trace(seed).profile();
  const auto rank = analyze(profile).ranks.at(0);
  double all_steps = 0;
  double all_phases = 0;
  for (const auto& step : rank.steps) {
    double sum = 0;
    for (const auto& [name, time] : by_name(step.parts_us)) {
      REQUIRE(time > 0);
      sum += name == "total" ? 0 : time;
    }
    REQUIRE(sum == step.parts_us.total);
    all_steps += sum;
    for (const auto& phase : step.phases) {
      all_phases += phase.time_us;
    }
  }
  CHECK(all_phases == only_row(profile.key_averages(), "ProfilerStep*").cpu_time_total);
  const auto path = rank.critical_path.value_or(stepscope::CriticalPath{});
  CHECK(path.total_us == all_steps);
  CHECK(path.host_us + path.data_loading_us + path.compute_us + path.communication_us +
            path.launch_delay_us + path.kernel_gaps_us ==
        all_steps);
}

}  // namespace
}  // namespace test
