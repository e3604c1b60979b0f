#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <map>
#include <random>

#include "support/checks.h"
#include "support/scripted_run.h"

using namespace stepscope;
using namespace test;

TEST_CASE("Self time is exact, also at epoch-sized timestamps") {
  const std::int64_t base = GENERATE(as<std::int64_t>{}, 0, 1'790'000'000'123'456'789);
  ScriptedRun run;
  run.open_step(0, base);
  const auto outer = run.begin("outer", base);
  const auto middle = run.begin("middle", base + 1600);
  run.op("inner", base + 2700, base + 10'000);
  middle.end(base + 10'000);
  outer.end(base + 10'000);
  run.stop(base + 10'000);

  const KeyAverages rows = run.rows();
  CHECK(rows.size() == 3);
  CHECK(only_row(rows, "outer").self_cpu_time_total == 1.6);
  CHECK(only_row(rows, "middle").self_cpu_time_total == 1.1);
  CHECK(only_row(rows, "inner").self_cpu_time_total == 7.3);

  const EventList events = run.profile().events();
  REQUIRE(events.size() == 3);
  CHECK(events[0].cpu_parent == nullptr);
  CHECK(events[0].cpu_children == std::vector{&events[1]});
  CHECK(events[2].cpu_parent == &events[1]);
  CHECK(events[1].self_cpu_time_total == 1.1);
}

TEST_CASE("An only child of the same name folds, repeatedly, and one with a sibling does not") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto outer = run.begin("sum", 0, {.shapes = {{5}}});
  const auto middle = run.begin("sum", 1000, {.shapes = {{6}}});
  const auto inner = run.begin("sum", 2000);
  run.op("fill", 3000, 4000);
  inner.end(5000);
  middle.end(6000);
  outer.end(7000);

  const auto arange = run.begin("arange", 10'000);
  run.op("arange", 11'000, 12'000);
  run.op("empty", 12'000, 13'000);
  arange.end(14'000);
  run.stop(20'000);

  const KeyAverages rows = run.rows({.group_by_input_shape = true});
  const KeyAverage sum = only_row(rows, "sum");
  CHECK(sum.count == 1);
  CHECK(sum.input_shapes == std::vector<Shape>{{5}});
  CHECK(sum.cpu_time_total == 7);
  CHECK(sum.self_cpu_time_total == 6);
  CHECK(calls(rows, "arange") == 2);
  CHECK(run.profile().events()[0].cpu_children.at(0)->name == "fill");
}

TEST_CASE("An async range keeps its total, and its parent gets its children") {
  const bool outlives_parent = GENERATE(false, true);
  ScriptedRun run;
  run.open_step(0, 0);
  const auto parent = run.begin("parent", 0);
  const auto async = run.begin("async", 1000);
  run.op("child", 2000, 5000);
  if (outlives_parent) {
    parent.end(10'000);
    async.end(11'000, true);
  } else {
    async.end(6000, true);
    parent.end(10'000);
  }
  run.close_step(12'000);

  const KeyAverages rows = run.rows();
  CHECK(only_row(rows, "async").cpu_time_total == (outlives_parent ? 10 : 5));
  CHECK(only_row(rows, "async").self_cpu_time_total == 0);
  CHECK(only_row(rows, "parent").self_cpu_time_total == 7);
  CHECK(rows.self_cpu_time_total() == 12);
  const EventList events = run.profile().events();
  CHECK(events[2].is_async);
  CHECK(events[2].cpu_parent == nullptr);
  CHECK(events[3].cpu_parent == &events[1]);
}

TEST_CASE("A range round the call to step() is not counted twice") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto body = run.begin("body", 1000, {.kind = RangeKind::user});
  run.op("add", 2000, 3000);
  run.close_step(10'000, true);
  run.open_step(1, 10'000);
  SECTION("if it ends on its own thread") {
    body.end(10'000);
    run.close_step(10'000);
    CHECK(run.rows().self_cpu_time_total() == 10);
  }
  SECTION("and if it turns out to be async, the step gets its time back") {
    body.end(12'000, true);
    run.close_step(20'000);
    CHECK(only_row(run.rows(), "ProfilerStep*").self_cpu_time_total == 19);
  }
}

TEST_CASE("A trial of any length is kept or discarded whole") {
  const bool kept = GENERATE(false, true);
  ScriptedRun run;
  run.mark({.type = Mark::Type::open_trial_step}, 0);
  for (std::int64_t now = 0; now < 20'000; ++now) {
    run.op("load", now, now + 1, {.thread = 1});
  }
  run.mark({.type = kept ? Mark::Type::open_step : Mark::Type::pause}, 20'000);
  run.close_step(20'001);
  CHECK(calls(run.rows(), "load") == (kept ? 20'000 : 0));
  CHECK(run.profile().events().size() == (kept ? 20'001 : 0));
}

TEST_CASE("Hooks and validation are left out of the step, and phases add no rows") {
  ScriptedRun run;
  run.open_step(0, 0);
  run.open_span(RangeKind::phase, "forward", 0);
  run.op("add", 0, 30'000);
  run.close_span(RangeKind::phase, "forward", 30'000);
  run.open_span(RangeKind::validation, "validation", 40'000);
  run.op("add", 40'000, 45'000);
  run.op("load", 40'000, 41'000, {.thread = 1});
  run.close_span(RangeKind::validation, "validation", 60'000);
  run.open_span(RangeKind::hook, "Slow", 60'000);
  run.close_span(RangeKind::hook, "Slow", 110'000);
  run.close_step(110'000);

  const KeyAverages rows = run.rows({.group_by_phase = true});
  CHECK(rows.size() == 2);
  CHECK(only_row(rows, "add").phase == "forward");
  CHECK(only_row(rows, "ProfilerStep*").cpu_time_total == 40);
  CHECK(only_row(rows, "ProfilerStep*").self_cpu_time_total == 10);
  CHECK_THAT(rows.table(), ContainsSubstring("Validation, not in the rows: 20.000us") &&
                               ContainsSubstring("Hooks, not in the step's time: 50.000us"));
  CHECK(calls(run.rows({.include_validation = true}), "add") == 2);
  CHECK(calls(run.rows({.include_validation = true}), "load") == 1);
  CHECK(run.profile().events()[0].cpu_time_total == 40);
  CHECK(run.profile().events({.include_validation = true}).size() == 4);
}

TEST_CASE("Work in a fetch counts only if a step follows") {
  const bool step_follows = GENERATE(false, true);
  ScriptedRun run;
  run.mark({.type = Mark::Type::open_trial_step}, 0);
  run.op("stack", 1, 2);
  run.op("stack", 1, 2, {.thread = 1});
  const auto unfinished = run.begin("stack", 3, {.thread = 1});
  if (step_follows) {
    run.open_step(0, 4);
    run.close_step(5);
  } else {
    run.mark({.type = Mark::Type::pause}, 5);
  }
  unfinished.end(6);
  CHECK(calls(run.rows(), "stack") == (step_follows ? 3 : 0));
  CHECK(run.profile().events().size() == (step_follows ? 4 : 0));
  CHECK(run.profile().losses().cut_ranges == (step_follows ? 1 : 0));
}

TEST_CASE("A range from the last step still counts if it ends after that step") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto send = run.begin("send", 1000, {.thread = 1});
  run.close_step(2000, true);
  send.end(9000);
  run.mark({.type = Mark::Type::pause}, 10'000);
  CHECK(only_row(run.rows(), "send").cpu_time_total == 8);
}

TEST_CASE("On random trees, statistics and events agree, and self times add up") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  ScriptedRun run;
  std::int64_t now = 0;
  std::vector<ScriptedRun::Range> open;
  run.open_step(0, now);
  for (int action = 0; action < 2000 || !open.empty(); ++action) {
    now += 1 + static_cast<std::int64_t>(random() % 500);
    if (action < 2000 && (open.empty() || random() % 2 == 0)) {
      open.push_back(run.begin(random() % 3 == 0 ? "a" : "b", now));
    } else {
      open.back().end(now);
      open.pop_back();
    }
  }
  run.close_step(++now);

  std::map<std::string, KeyAverage> sums;
  for (const Event& event : run.profile().events()) {
    sums[event.name].count += 1;
    sums[event.name].cpu_time_total += event.cpu_time_total;
    sums[event.name].self_cpu_time_total += event.self_cpu_time_total;
  }
  const KeyAverages rows = run.rows();
  CHECK(rows.self_cpu_time_total() == static_cast<double>(now) / 1000);
  for (const KeyAverage& row : rows) {
    CHECK(row.count == sums[row.key].count);
    CHECK(row.cpu_time_total == Approx(sums[row.key].cpu_time_total).epsilon(1e-9));
    CHECK(row.self_cpu_time_total == Approx(sums[row.key].self_cpu_time_total).epsilon(1e-9));
  }
}
