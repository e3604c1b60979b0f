#include <stepscope/export_files.h>
#include <stepscope/load.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>
#include <random>

#include "support/checks.h"
#include "support/hard_names.h"
#include "support/scripted_run.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

namespace {

Json trace_of(const ScriptedRun& run) {
  const ScratchFolder folder;
  export_chrome_trace(run.profile(), folder / "trace.json");
  return read_json(folder / "trace.json");
}

}  // namespace

TEST_CASE("A trace has steps, shapes, thread names and unfolded events") {
  ScriptedRun run;
  run.open_step(41, 0);
  const auto outer = run.begin("sum", 1005, {.shapes = {{2, 3}}});
  run.op("sum", 2000, 3000);
  outer.end(4000);
  run.op("cat", 5000, 6000, {.shapes = {{1}, {2}}, .as_list = true, .thread = 1});
  run.close_step(9000);

  const Json trace = trace_of(run);
  CHECK(trace["traceEvents"][0]["ph"] == "M");
  CHECK(slices_named(trace, "ProfilerStep#41").at(0)["cat"] == "user_annotation");
  const Json sum = slices_named(trace, "sum").at(1);
  CHECK(sum["ts"] == 1.005);
  CHECK(sum["dur"] == 2.995);
  CHECK(sum["args"]["Input Dims"].dump() == "[[2,3]]");
  CHECK(sum["args"]["Input type"].dump() == R"(["float"])");
  CHECK(slices_named(trace, "cat").at(0)["args"]["Input Dims"].dump() == "[[[1],[2]]]");
  CHECK_THAT(trace.dump(), ContainsSubstring("thread 101 (worker)"));
}

TEST_CASE("An arrow joins a backward node to the last forward operator with its number") {
  ScriptedRun run;
  run.open_step(0, 0);
  const auto linear = run.begin("linear", 1000, {.sequence = 7});
  run.op("addmm", 2000, 3000, {.sequence = 7});
  linear.end(4000);
  run.op("other thread", 4000, 4500, {.sequence = 7, .thread = 1});
  run.op("AddmmBackward0", 5000, 6000, {.sequence = 7, .forward_thread = 1, .thread = 1});
  run.op("NoForward", 6000, 7000, {.sequence = 3, .forward_thread = 1});
  run.close_step(9000);

  std::string ends;
  const Json trace = trace_of(run);
  for (const Json& event : trace["traceEvents"]) {
    if (event.value("cat", "") == "fwdbwd") {
      ends += Json{event["ph"], event["tid"], event["ts"], event["id"]}.dump();
    }
  }
  CHECK(ends == R"(["s",100,2.0,1]["f",101,5.0,1])");
}

TEST_CASE("However ranges end, all are kept, tracks nest, and steps stay on their thread") {
  std::mt19937 random(GENERATE(range(0U, 30U)));
  ScriptedRun run;
  std::vector<ScriptedRun::Range> open;
  std::int64_t now = 0;
  std::int64_t step = 0;
  std::size_t begun = 0;
  run.open_step(step, now);
  for (int action = 0; action < 300 || !open.empty(); ++action) {
    now += static_cast<std::int64_t>(random() % 3);
    if (random() % 40 == 0) {
      run.close_step(now, true);
      run.open_step(++step, now);
    } else if (action < 300 && (open.empty() || random() % 2 == 0)) {
      open.push_back(run.begin("range", now));
      ++begun;
    } else {
      const auto ending = open.begin() + static_cast<std::ptrdiff_t>(random() % open.size());
      ending->end(now, random() % 5 == 0);
      open.erase(ending);
    }
  }
  run.close_step(now);

  const Json trace = trace_of(run);
  CHECK(slices_nest(trace));
  CHECK(slices_named(trace, "range").size() == begun);
  for (; step >= 0; --step) {
    CHECK(slices_named(trace, "ProfilerStep#" + std::to_string(step)).at(0)["tid"] == 100);
  }
}

TEST_CASE("Valid names come back from a trace exactly, and none passes for a step") {
  ScriptedRun run;
  run.open_step(0, 0);
  std::vector<std::string> names = hard_names();
  names.emplace_back(300'000, 'l');
  for (const std::string& name : names) {
    run.op(name, 1, 1, {.kind = RangeKind::user});
  }
  run.op(kInvalidName, 1, 1);
  run.op("ProfilerStepper", 1, 1, {.kind = RangeKind::user});
  run.close_step(2);

  const Json trace = trace_of(run);
  names.insert(names.end(), {kRepairedName, "user: ProfilerStepper"});
  for (const std::string& name : names) {
    CHECK(slices_named(trace, name).size() == 1);
  }
}

TEST_CASE("Exports are equal, make folders, follow links and name what failed") {
  ScriptedRun run;
  run.open_step(0, 0);
  run.close_step(1);
  const ScratchFolder folder;
  const auto save = [&](const fs::path& name) {
    export_chrome_trace(run.profile(), folder / name);
    return read_file(folder / name);
  };
  CHECK(save("a.json") == save("new/b.json"));
  CHECK(save("a.json.gz") == save("b.json.gz"));
  CHECK(save("a.json.gz").starts_with("\x1f\x8b"));

  fs::create_symlink("a.json", folder / "link.json");
  save("link.json");
  CHECK(fs::is_symlink(folder / "link.json"));

  CHECK_THROWS_WITH(save("a.json/c.json"), ContainsSubstring("a.json: Not a directory"));
  CHECK_THROWS_WITH(save("new"), ContainsSubstring("new: Is a directory"));
  CHECK(names_in(folder.path()) == Names{"a.json", "a.json.gz", "b.json.gz", "link.json", "new"});
}

TEST_CASE("Crossing ranges take the first extra track that is free") {
  const ScratchFolder folder;
  Json events = Json::array();
  constexpr int kRanges = 300;
  constexpr int kOpenAtOnce = 20;
  for (int index = 0; index < kRanges; ++index) {
    events.push_back({{"ph", "X"},
                      {"cat", "user_annotation"},
                      {"name", "request"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", index},
                      {"dur", kOpenAtOnce}});
  }
  std::ofstream(folder / "in.json") << Json{{"traceEvents", events}};
  export_chrome_trace(load(folder / "in.json"), folder / "out.json");
  const Json trace = read_json(folder / "out.json");
  std::set<std::int64_t> tracks;
  for (const Json& slice : slices_named(trace, "request")) {
    tracks.insert(slice["tid"].get<std::int64_t>());
  }
  CHECK(slices_nest(trace));
  CHECK(tracks.size() == kOpenAtOnce);
  CHECK(load(folder / "out.json").key_averages()[0].count == kRanges);
}
