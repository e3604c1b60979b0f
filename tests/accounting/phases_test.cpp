#include <stepscope/analysis.h>
#include <stepscope/export_files.h>
#include <stepscope/load.h>
#include <catch2/generators/catch_generators.hpp>

#include <map>

#include "support/checks.h"
#include "support/scripted_run.h"
#include "support/trace_files.h"

namespace test {
namespace {

constexpr std::int64_t kMs = 1'000'000;
constexpr const char* kEngine = "autograd::engine::evaluate_function: MulBackward0";
using Split = std::map<std::string, double>;

Split in_milliseconds(const std::vector<stepscope::NamedTime>& phases) {
  Split split;
  for (const stepscope::NamedTime& phase : phases) {
    split[phase.name] = phase.time_us / 1000;
  }
  return split;
}

/// The totals that were kept while recording, the events, and their trace must all agree.
Split split_of(const ScriptedRun& run) {
  const auto analysed = [](const stepscope::Profile& profile) {
    return in_milliseconds(stepscope::analyze(profile).ranks.at(0).mean_phases);
  };
  const Split split = analysed(run.profile());
  auto totals = std::make_shared<stepscope::detail::ProfileData>(run.profile().data());
  totals->segments.clear();
  CHECK(analysed(stepscope::Profile(totals)) == split);

  const ScratchFolder folder;
  stepscope::export_chrome_trace(run.profile(), folder.path() / "trace.json");
  const stepscope::Profile loaded = stepscope::load(folder.path() / "trace.json");
  CHECK(analysed(loaded) == split);
  const auto counts = [](const stepscope::Profile& profile) {
    std::map<std::string, std::int64_t> by_phase;
    for (const stepscope::KeyAverage& row : profile.key_averages({.group_by_phase = true})) {
      by_phase[row.key + " in " + row.phase] = row.count;
    }
    return by_phase;
  };
  CHECK(counts(loaded) == counts(run.profile()));
  return split;
}

void forward(ScriptedRun& run, std::int64_t start_ms, std::int64_t end_ms) {
  run.op("aten::mul", start_ms * kMs, end_ms * kMs, {.sequence = start_ms});
}

void backward(ScriptedRun& run, std::int64_t start_ms, std::int64_t end_ms,
              std::size_t thread = 0) {
  run.op(kEngine, start_ms * kMs, end_ms * kMs, {.thread = thread});
}

void span(ScriptedRun& run, RangeKind kind, const std::string& name, std::int64_t start_ms,
          std::int64_t end_ms) {
  run.open_span(kind, name, start_ms * kMs);
  run.close_span(kind, name, end_ms * kMs);
}

}  // namespace

TEST_CASE("data, compute, the rest and a hook add up to the step, wherever the hook runs") {
  const bool hook_first = GENERATE(true, false);
  ScriptedRun run;
  for (std::int64_t step = 0; step < 3; ++step) {
    const std::int64_t start = 110 * step;
    const std::int64_t compute = start + (hook_first ? 70 : 20);
    run.open_step(step, start * kMs);
    span(run, RangeKind::phase, "data", start, start + 20);
    if (hook_first) {
      span(run, RangeKind::hook, "Slow", start + 20, start + 70);
    }
    span(run, RangeKind::phase, "compute", compute, compute + 30);
    if (!hook_first) {
      span(run, RangeKind::hook, "Slow", start + 60, start + 110);
    }
    run.close_step((start + 110) * kMs);
  }
  CHECK(split_of(run) ==
        Split{{"data", 20}, {"compute", 30}, {"remainder", 10}, {"hook: Slow", 50}});
}

TEST_CASE("forward is what backward follows, on whichever thread that runs") {
  const std::size_t engine_thread = GENERATE(0, 1);
  const std::size_t second_thread = GENERATE(0, 2);
  ScriptedRun run;
  run.add_thread("device 1");
  run.open_step(0, 0);
  for (const std::int64_t start : {0, 20}) {
    forward(run, start + 1, start + 3);
    run.op("aten::ones_like", (start + 4) * kMs, (start + 6) * kMs);
    backward(run, start + 7, start + 10, engine_thread);
    backward(run, start + 10, start + 12, second_thread);
    backward(run, start + 12, start + 17, engine_thread);
  }
  run.op("aten::item", 40 * kMs, 45 * kMs, {.sequence = 99});
  run.close_step(50 * kMs);
  CHECK(split_of(run) == Split{{"forward", 10}, {"backward", 20}, {"remainder", 20}});
  const auto rows = run.rows({.group_by_phase = true});
  CHECK(only_row(rows, "aten::mul").phase == "forward");
  CHECK(only_row(rows, "aten::ones_like").count == 2);
  CHECK(only_row(rows, "aten::item").phase.empty());
}

TEST_CASE("Python's ranges give the wait for data and the optimizer, but a closure is neither") {
  ScriptedRun run;
  run.open_step(0, 0);
  run.op("enumerate(DataLoader)#Iter.__next__", 0, 7 * kMs, {.kind = RangeKind::user});
  const auto update = run.begin("Optimizer.step#SGD.step", 10 * kMs, {.kind = RangeKind::user});
  run.op("aten::randn", 11 * kMs, 12 * kMs);
  forward(run, 12, 14);
  const auto node = run.begin(kEngine, 14 * kMs);
  run.op("MulBackward0", 14 * kMs, 19 * kMs, {.sequence = 11, .forward_thread = 1});
  node.end(19 * kMs);
  run.op("aten::add_", 20 * kMs, 22 * kMs);
  update.end(23 * kMs);
  run.close_step(25 * kMs);
  CHECK(split_of(run) ==
        Split{{"data", 7}, {"forward", 2}, {"backward", 5}, {"optimizer", 3}, {"remainder", 8}});
  // Of the gaps in its range, only the one after its update is its own.
  CHECK(only_row(run.rows(), "Optimizer.step#SGD.step").self_cpu_time_total == 1000);
  CHECK(run.rows().self_cpu_time_total() == 25'000);
}

TEST_CASE("what comes before a model's first operator, or is a long gap after it, is not forward") {
  ScriptedRun run;
  run.open_step(0, 0);
  for (const std::int64_t start : {0, 50}) {
    run.op("aten::index_select", start * kMs, (start + 20) * kMs, {.sequence = start + 20});
    forward(run, start + 20, start + 22);
    forward(run, start + 23, start + 25);
    forward(run, start + 45, start + 46);
    backward(run, start + 46, start + 50);
  }
  run.close_step(100 * kMs);
  CHECK(split_of(run) == Split{{"forward", 12}, {"backward", 8}, {"remainder", 80}});
  CHECK(only_row(run.rows({.group_by_phase = true}), "aten::index_select").phase.empty());
}

TEST_CASE("a collective is communication only while nothing else runs") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto node = run.begin(kEngine, 0);
  auto transfer = run.begin("gloo:all_reduce", 2 * kMs, {.kind = RangeKind::user, .thread = 1});
  node.end(5 * kMs);
  transfer.end(9 * kMs, true);
  run.close_step(10 * kMs);
  CHECK(split_of(run) == Split{{"backward", 5}, {"communication", 4}, {"remainder", 1}});
}

TEST_CASE("a wait for a collective between two operators is communication") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto receive = run.begin("gloo:recv", 0, {.kind = RangeKind::user});
  forward(run, 0, 2);
  forward(run, 3, 4);
  receive.end(30 * kMs, true);
  forward(run, 31, 33);
  run.close_step(33 * kMs);
  CHECK(split_of(run) == Split{{"forward", 6}, {"communication", 26}, {"remainder", 1}});
}

TEST_CASE("marked phases, validation and checkpoints come before what is inferred") {
  ScriptedRun run;
  run.open_step(0, 0);
  forward(run, 0, 2);
  run.open_span(RangeKind::phase, "augment", 2 * kMs);
  forward(run, 3, 4);
  span(run, RangeKind::phase, "crop", 4, 5);
  run.close_span(RangeKind::phase, "augment", 6 * kMs);
  forward(run, 6, 8);
  run.open_span(RangeKind::validation, "validation", 10 * kMs);
  span(run, RangeKind::phase, "data", 10, 12);
  forward(run, 12, 13);
  run.close_span(RangeKind::validation, "validation", 15 * kMs);
  span(run, RangeKind::hook, "CheckpointHook", 15, 22);
  run.close_step(22 * kMs);
  CHECK(split_of(run) == Split{{"forward", 4},
                               {"augment", 3},
                               {"crop", 1},
                               {"validation", 5},
                               {"checkpoint", 7},
                               {"remainder", 2}});
}

TEST_CASE("calls whose phase is still open are in every snapshot, however many there are") {
  ScriptedRun run({.max_event_bytes = 0});
  run.open_step(0, 0);
  backward(run, 0, 1);
  constexpr std::int64_t kCalls = 200'000;
  for (std::int64_t call = 0; call < kCalls; ++call) {
    run.op("aten::add", kMs + (10 * call), kMs + (10 * call) + 5, {.sequence = (call % 2) - 1});
  }
  CHECK(calls(run.rows(), "aten::add") == kCalls);
  run.close_step(9 * kMs);
  CHECK(only_row(run.rows(), "aten::add").cpu_time_total == Approx(kCalls * 0.005));
}

}  // namespace test
