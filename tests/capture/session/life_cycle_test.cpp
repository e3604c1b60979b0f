#include <stepscope/export_files.h>

#include <optional>
#include <stdexcept>

#include "support/profiling.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

namespace {

void run_steps(Profiler& profiler, int steps) {
  profiler.start();
  for (int step = 0; step < steps; ++step) {
    run_adds(1, step + 1);
    profiler.step();
  }
  profiler.stop();
}

Numbers steps_with_adds(const Profiler& profiler) {
  Numbers steps;
  for (const Event& event : profiler.events()) {
    if (event.name == "aten::add") {
      CHECK(event.step == event.input_shapes.at(0).at(0) - 1);
      steps.push_back(event.step.value_or(-1));
    }
  }
  return steps;
}

}  // namespace

TEST_CASE("A schedule records its steps, and each cycle is announced with its own events") {
  std::vector<Numbers> cycles;
  Profiler profiler(
      {.schedule = Schedule{.wait = 2, .warmup = 1, .active = 3, .repeat = 5},
       .on_trace_ready = [&](Profiler& ready) { cycles.push_back(steps_with_adds(ready)); },
       .engine = EACH_ENGINE()});
  run_steps(profiler, 30);
  CHECK(cycles ==
        std::vector<Numbers>{{3, 4, 5}, {9, 10, 11}, {15, 16, 17}, {21, 22, 23}, {27, 28, 29}});
  CHECK(steps_with_adds(profiler).size() == 15);
  CHECK(calls(profiler.key_averages(), "ProfilerStep*") == 15);
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("Recorded steps: 15 of 30"));
}

TEST_CASE("Any function can be the schedule, and is asked once a step") {
  Numbers asked;
  int cycles = 0;
  Profiler profiler({.schedule =
                         [&](std::int64_t step) {
                           asked.push_back(step);
                           return step % 2 == 1 ? ProfilerAction::record : ProfilerAction::none;
                         },
                     .on_trace_ready = [&](Profiler&) { ++cycles; }});
  run_steps(profiler, 4);
  CHECK(steps_with_adds(profiler) == Numbers{1, 3});
  CHECK(asked == Numbers{0, 1, 2, 3, 4});
  CHECK(cycles == 2);
}

TEST_CASE("A schedule may read the profiler, or throw") {
  const Profiler* self = nullptr;
  Profiler profiler({.schedule = [&](std::int64_t step) {
    if (step == 2) {
      throw std::runtime_error("mine");
    }
    return self->key_averages().empty() ? ProfilerAction::record : ProfilerAction::none;
  }});
  self = &profiler;
  profiler.start();
  run_adds(1, 1);
  profiler.step();
  CHECK_THROWS_WITH(profiler.step(), "mine");
  profiler.stop();
  CHECK(profiler.recorded_steps() == 1);
}

TEST_CASE("A loop that ends inside a window adds no empty step") {
  const ScratchFolder folder;
  int cycles = 0;
  Profiler profiler({.schedule = Schedule{.wait = 1, .active = 5},
                     .output_dir = folder.path(),
                     .on_trace_ready = [&](Profiler&) { ++cycles; },
                     .engine = EACH_ENGINE(),
                     .worker_name = "w"});
  run_steps(profiler, 3);
  CHECK(profiler.recorded_steps() == 2);
  CHECK(cycles == 1);
  CHECK(names_in(folder / "traces") == Names{"w.1.pt.trace.json", "w.2.pt.trace.json"});
}

TEST_CASE("An empty result says why") {
  Profiler profiler({.schedule = Schedule{.wait = 3, .warmup = 1}, .engine = EACH_ENGINE()});
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("has not started"));
  run_steps(profiler, GENERATE(2, 4));
  CHECK(profiler.key_averages().empty());
  CHECK(profiler.events().empty());
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("the schedule skips the first 4"));
}

TEST_CASE("Without step() there is one trace and no step") {
  const ScratchFolder folder;
  const Profile profile =
      profile_of([] { run_adds(2); },
                 {.output_dir = folder.path(), .engine = EACH_ENGINE(), .worker_name = "w"});
  const Json trace = read_json(folder / "traces/w.0.pt.trace.json");
  CHECK(profile.recorded_steps() == 0);
  CHECK(slices_named(trace, "aten::add").size() == 2);
  CHECK(slices_named(trace, "ProfilerStep#0").empty());
}

TEST_CASE("Misuse is a catchable error that leaves the first profiler intact") {
  Profiler first({.engine = EACH_ENGINE()});
  Profiler second({.engine = EACH_ENGINE()});
  CHECK_THROWS_WITH(first.stop(), ContainsSubstring("call start() first"));
  CHECK_THROWS_WITH(first.step(), ContainsSubstring("call start() first"));
  first.start();
  run_adds(1);
  CHECK_THROWS_WITH(first.start(), ContainsSubstring("already running"));
  CHECK_THROWS_WITH(second.start(), ContainsSubstring("already running"));
  run_adds(1);
  first.stop();
  CHECK_THROWS_AS(first.stop(), std::logic_error);
  run_steps(second, 1);
  CHECK(calls(first.key_averages(), "aten::add") == 2);
  CHECK(calls(second.key_averages(), "aten::add") == 1);
}

TEST_CASE("Results are snapshots that outlive the profiler") {
  const ScratchFolder folder;
  std::optional<Profiler> profiler(std::in_place);
  profiler->start();
  run_adds(2);
  const KeyAverages rows = profiler->key_averages();
  const Profile profile = profiler->profile();
  run_adds(3);
  profiler->stop();
  profiler->export_chrome_trace(folder / "a.json");
  profiler->export_chrome_trace(folder / "b.json");
  CHECK(calls(profiler->key_averages(), "aten::add") == 5);
  profiler.reset();
  export_chrome_trace(profile, folder / "early.json");
  CHECK(calls(rows, "aten::add") == 2);
  CHECK(slices_named(read_json(folder / "early.json"), "aten::add").size() == 2);
  CHECK(read_file(folder / "a.json") == read_file(folder / "b.json"));
}

TEST_CASE("A range open across two captures is cut in the first and absent from the second") {
  const Engine engine = EACH_ENGINE();
  std::optional<Scope> scope;
  const Profile first = profile_of([&] { scope.emplace("long"); }, {.engine = engine});
  const Profile second = profile_of(
      [&] {
        scope.reset();
        run_adds(1);
      },
      {.engine = engine});
  CHECK(calls(first.key_averages(), "long") == 1);
  CHECK(first.losses().cut_ranges == 1);
  CHECK(calls(second.key_averages(), "long") == 0);
  CHECK(calls(second.key_averages(), "aten::add") == 1);
}

TEST_CASE("A range round step() survives the end of a cycle") {
  Profiler profiler({.schedule = Schedule{.active = 2}, .engine = EACH_ENGINE()});
  profiler.start();
  for (int step = 0; step < 6; ++step) {
    const Scope scope("body");
    run_adds(1);
    profiler.step();
  }
  profiler.stop();
  CHECK(calls(profiler.key_averages(), "body") == 6);
  CHECK(profiler.recorded_steps() == 6);
}

TEST_CASE("An operator that throws is counted, and later ones nest properly") {
  const Profile profile = profile_of(
      [] {
        CHECK_THROWS(run_bad_op());
        run_adds(1);
      },
      {.engine = EACH_ENGINE()});
  CHECK(calls(profile.key_averages(), "aten::mm") == 1);
  CHECK_THAT(profile.key_averages().table({.top_level_events_only = true}),
             ContainsSubstring("aten::add"));
}

TEST_CASE("An exception from on_trace_ready reaches the caller, and profiling goes on") {
  Profiler profiler({.schedule = Schedule{.active = 1}, .on_trace_ready = [](Profiler& ready) {
                       if (ready.step_num() == 1) {
                         throw std::runtime_error("mine");
                       }
                     }});
  profiler.start();
  CHECK_THROWS_WITH(profiler.step(), "mine");
  run_adds(1, 2);
  profiler.step();
  profiler.stop();
  CHECK(steps_with_adds(profiler) == Numbers{1});
}

TEST_CASE("max_event_bytes = 0 keeps statistics and a summary only") {
  const ScratchFolder folder;
  Profiler profiler({.output_dir = folder.path(), .max_event_bytes = 0, .worker_name = "w"});
  run_steps(profiler, 3);
  CHECK(calls(profiler.key_averages(), "aten::add") == 3);
  CHECK(profiler.key_averages().warnings().empty());
  CHECK_THAT(profiler.table(), ContainsSubstring("max_event_bytes is 0"));
  CHECK_THROWS_WITH(profiler.export_chrome_trace(folder / "t.json"), ContainsSubstring("raise it"));
  CHECK(names_in(folder.path()) == Names{"w.summary.json"});
}

TEST_CASE("A bad option names the value and the remedy") {
  const auto refused = [](const ProfilingOptions& options, const char* value, const char* remedy) {
    CHECK_THROWS_WITH(Profiler(options), ContainsSubstring(value) && ContainsSubstring(remedy));
  };
  refused({.schedule = Schedule{.active = 0}}, "active is 0", "use 1 or more");
  refused({.schedule = Schedule{}, .overhead_budget = 0.01}, "0.01", "keep only one");
  refused({.overhead_budget = 5}, "overhead_budget = 5", "0.01 for 1%");
  refused({.overhead_budget = 0}, "overhead_budget = 0", "above 0");
  refused({.peak = {.flops_per_second = 1e12}}, "peak", "with_flops");
  refused({.sample_rate = 5000}, "sample_rate is 5000", "up to 1000");
  refused({.max_keys = 0}, "max_keys is 0", "use 1 or more");
  refused({.max_disk_bytes = 0}, "max_disk_bytes is 0", "TracePer::none");
  refused({.activities = {ProfilerActivity::cuda, ProfilerActivity::xpu}}, "two kinds", "keep");
  refused({.engine = Engine::native, .activities = {ProfilerActivity::xpu}}, "XPU", "kineto");
  refused({.rank = 2, .world_size = 2}, "rank 2", "below world_size");
  refused({.store = stepscope::RankStore::file("store")}, "store", "set rank and world_size");
  refused({.world_size = 2, .store = stepscope::RankStore::tcp("host", 0)}, "host:0", "a port");
  refused({.store_timeout = std::chrono::seconds(1)}, "store_timeout", "store, which is not set");
  refused({.trace_per = TracePer::cycle}, "trace_per", "output_dir");
  refused({.worker_name = "w"}, "worker_name", "output_dir");
  refused({.output_dir = "out", .gzip = true, .max_event_bytes = 0}, "gzip", "max_event_bytes");
  refused({.rank = -1}, "rank is -1", "use 0 or more");
  refused({.worker_name = "../up"}, "\"../up\"", "output_dir");

  const Profile plain =
      profile_of([] { run_adds(1); }, {.record_shapes = false, .engine = EACH_ENGINE()});
  CHECK(calls(plain.key_averages(), "aten::add") == 1);
  CHECK_THROWS_WITH(plain.events().table({.sort_by = "peak_bytes"}),
                    ContainsSubstring("single events have no peak_bytes"));
  CHECK_THROWS_WITH(Profiler().add_metadata_json("stepscopeIncident", "{}"),
                    ContainsSubstring("keeps for later"));
  CHECK_THROWS_WITH(
      plain.key_averages({.group_by_input_shape = true}),
      ContainsSubstring("group_by_input_shape") && ContainsSubstring("record_shapes = true"));
}
