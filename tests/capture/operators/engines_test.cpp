#include <torch/version.h>

#include <map>
#include <set>
#include <tuple>

#include "support/profiling.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

namespace {

using Shapes = std::vector<Shape>;

std::set<Shapes> shapes_of(const KeyAverages& rows, std::string_view name) {
  std::set<Shapes> shapes;
  for (const KeyAverage& row : rows_named(rows, name)) {
    shapes.insert(row.input_shapes);
  }
  return shapes;
}

/// Every row without its times, as text that a failed check can show.
std::set<std::string> counts_of(const Profile& profile) {
  // LibTorch 2.11 does not report the shapes inside a list.
  constexpr bool kHasLists = TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13;
  std::set<std::string> rows;
  for (const KeyAverage& row : profile.key_averages({.group_by_input_shape = true,
                                                     .group_by_dtype = true,
                                                     .group_by_tensor_list = kHasLists,
                                                     .group_by_phase = true,
                                                     .include_validation = true})) {
    rows.insert(Json{row.key, row.count, row.is_user_annotation, row.input_shapes, row.input_dtypes,
                     row.input_tensor_lists, row.phase}
                    .dump());
  }
  return rows;
}

}  // namespace

TEST_CASE("Two Linear layers give torch's shapes") {
  const Engine engine = EACH_ENGINE();
  const Profile profile = profile_of(two_linears(), {.engine = engine});
  const KeyAverages rows = profile.key_averages({.group_by_input_shape = true});
  CHECK(shapes_of(rows, "aten::t") == std::set<Shapes>{{{30, 20}}, {{40, 30}}});
  CHECK(shapes_of(rows, "aten::addmm") ==
        std::set<Shapes>{{{30}, {128, 20}, {20, 30}, {}, {}}, {{40}, {128, 30}, {30, 40}, {}, {}}});
  CHECK(calls(rows, "ProfilerStep*") == 0);
  CHECK(profile.engine() == (engine == Engine::native ? "native" : "kineto"));
  CHECK(profile.estimated_cost() > 0);
}

TEST_CASE("An LSTM gives the same rows on both engines, and self times add up") {
  const auto twenty_runs = [run = lstm()] {
    for (int repeat = 0; repeat < 20; ++repeat) {
      run();
    }
  };
  twenty_runs();
  const Profile native = profile_of(twenty_runs, {.engine = Engine::native});
  const Profile kineto = profile_of(twenty_runs, {.engine = Engine::kineto});
  CHECK(counts_of(native) == counts_of(kineto));
  for (const Profile& profile : {native, kineto}) {
    double in_operators = 0;
    for (const Event& event : profile.events()) {
      in_operators += event.cpu_parent == nullptr ? event.cpu_time_total : 0;
    }
    CHECK(calls(profile.key_averages(), "aten::lstm") == 20);
    CHECK(profile.key_averages().self_cpu_time_total() == Approx(in_operators).epsilon(1e-9));
  }
}

TEST_CASE("A training loop gives the same rows, arrows and losses on both engines") {
  std::map<Engine, std::tuple<std::set<std::string>, std::size_t>> results;
  std::vector<double> unprofiled;
  Loop plain;
  run_loader_epoch(plain, 12, 0, [&, train = cnn_step()] { unprofiled.push_back(train()); });
  for (const Engine engine : {Engine::native, Engine::kineto}) {
    const ScratchFolder folder;
    const auto train = cnn_step();
    std::vector<double> losses;
    Loop loop;
    const auto& hook = loop.add<ProfilingHook>(ProfilingOptions{
        .schedule = Schedule{.wait = 1, .warmup = 1, .active = 3}, .engine = engine});
    run_loader_epoch(loop, 12, 0, [&] {
      const auto phase = loop.phase("train");
      const Scope scope("model");
      losses.push_back(train());
      const auto pass = loop.validation();
      run_muls(1);
    });
    loop.finish();
    hook.export_chrome_trace(folder / "trace.json");
    const Json trace = read_json(folder / "trace.json");
    const auto arrows = static_cast<std::size_t>(std::ranges::count_if(
        trace["traceEvents"], [](const Json& event) { return event["ph"] == "f"; }));
    CHECK(arrows > 30);
    CHECK(slices_nest(trace));
    CHECK(hook.recorded_steps() == 6);
    CHECK(losses == unprofiled);
    results[engine] = {counts_of(hook.profile()), arrows};
  }
  CHECK(std::get<0>(results[Engine::native]) == std::get<0>(results[Engine::kineto]));
  CHECK(std::get<1>(results[Engine::native]) == std::get<1>(results[Engine::kineto]));
}

TEST_CASE("LibTorch's profiler counts right before, during and after ours") {
  const auto three_adds = [] { run_adds(3); };
  CHECK(adds_seen_by_stock_profiler(three_adds) == 3);
  const Profile outer = profile_of([&] { CHECK(adds_seen_by_stock_profiler(three_adds) == 3); });
  CHECK(calls(outer.key_averages(), "aten::add") == 3);
  CHECK(adds_seen_by_stock_profiler(
            [&] { CHECK(calls(profile_of(three_adds).key_averages(), "aten::add") == 3); }) == 3);
  CHECK(calls(profile_of(three_adds, {.engine = Engine::kineto}).key_averages(), "aten::add") == 3);
  CHECK(adds_seen_by_stock_profiler(three_adds) == 3);
}

TEST_CASE("The kineto engine leaves a running LibTorch profiler intact") {
  Profiler profiler({.schedule = Schedule{.wait = 1}, .engine = Engine::kineto});
  CHECK(adds_seen_by_stock_profiler([&] {
          CHECK_THROWS_WITH(profiler.start(), ContainsSubstring("use Engine::native"));
          run_adds(2);
        }) == 2);

  profiler.start();
  CHECK(adds_seen_by_stock_profiler([&] {
          profiler.step();
          run_adds(2);
        }) == 2);
  profiler.stop();
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("recording was switched off"));
}

TEST_CASE("If LibTorch's profiler starts inside the kineto engine, any loss is reported") {
  bool refused = false;  // Whether it refuses or takes over depends on the release.
  const Profile profile = profile_of(
      [&] {
        run_adds(1);
        try {
          CHECK(adds_seen_by_stock_profiler([] { run_adds(2); }) == 2);
        } catch (const std::exception&) {
          refused = true;
        }
      },
      {.engine = Engine::kineto});
  CHECK_THAT(profile.key_averages().table(),
             ContainsSubstring(refused ? "aten::add" : "other code stopped"));
}

TEST_CASE("The kineto engine reports finished cycles, and needs no schedule") {
  Profiler profiler({.engine = Engine::kineto});
  profiler.start();
  run_adds(1);
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("only finished cycles"));
  for (int step = 0; step < 120; ++step) {
    run_adds(1);
    profiler.step();
  }
  profiler.stop();
  CHECK(calls(profiler.key_averages(), "aten::add") == 121);
  CHECK(calls(profiler.key_averages(), "ProfilerStep*") == 120);
}
