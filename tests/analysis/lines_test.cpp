#include <stepscope/analysis.h>
#include <stepscope/load.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <random>

#include "analysis/diff/function_changes.h"
#include "capture/samples/sample_pace.h"
#include "formats/samples_json.h"
#include "formats/summary/summary_writer.h"
#include "support/made_up_samples.h"
#include "support/trace_files.h"

namespace lines_test {
namespace {

using namespace stepscope;
using Catch::Matchers::ContainsSubstring;
using detail::Origin;
using detail::When;
using test::MadeUpSamples;
using test::other_frame;
using test::user_frame;

std::vector<std::string> finding_ids(const MadeUpSamples& run) {
  std::vector<std::string> ids;
  for (const Finding& finding : analyze(run.profile()).findings) {
    ids.push_back(finding.id + (finding.location ? " " + finding.location->to_text() : ""));
  }
  return ids;
}

using Ids = std::vector<std::string>;

TEST_CASE("a sample's line is the innermost of the user's, or else of a library's") {
  const detail::Frame library{{.file = "PIL/Image.py", .line = 9, .function = "resize"},
                              Origin::library};
  const Lines lines = MadeUpSamples()
                          .add({user_frame("main", 1), user_frame("load", 7), library}, 30)
                          .add({user_frame("load", 7), user_frame("<genexpr>", 7)}, 10,
                               MadeUpSamples::in_step(), true)
                          .add({library, other_frame("aten::add", Origin::op)}, 20)
                          .add({other_frame("gomp_thread_start", Origin::system)}, 5)
                          .profile()
                          .lines();
  REQUIRE(lines.rows.size() == 2);
  CHECK(lines.rows[0].location == Location{"/src/train.py", 7, "load"});
  CHECK(lines.rows[0].running_us == 300'000);
  CHECK(lines.rows[0].waiting_us == 100'000);
  CHECK(lines.rows[0].callee == "resize");
  CHECK(lines.rows[1].location.to_text() == "PIL/Image.py:9");
  CHECK(lines.rows[1].operators_us == 200'000);
  CHECK(lines.without_line_us == 50'000);
  CHECK_THAT(lines.table(), ContainsSubstring("estimates from 65 samples"));
}

TEST_CASE("a line calls what our wrapper wraps, and never what that does itself") {
  const auto callee_under_ours = [](const detail::Frame& called) {
    const detail::Frame ours{{.file = "_stepscope_signs.py", .line = 9, .function = "step"},
                             Origin::profiler};
    return MadeUpSamples()
        .add({user_frame("f", 1), ours, called}, 9)
        .profile()
        .lines()
        .rows[0]
        .callee;
  };
  CHECK(callee_under_ours({{.file = "sgd.py", .line = 3, .function = "sgd"}, Origin::torch}) ==
        "sgd");
  CHECK(callee_under_ours(other_frame("PyCFuncPtr_call", Origin::system)) == "step");
  const detail::Frame foreign_call{{.function = "PyCFuncPtr_call"}, Origin::library};
  const Profile at_exit =
      MadeUpSamples().add({other_frame("_finish", Origin::profiler), foreign_call}, 9).profile();
  CHECK(at_exit.lines().rows.empty());
}

TEST_CASE("idle threads and set-up are shown apart") {
  const Profile profile = MadeUpSamples()
                              .add_operators(10)
                              .add({user_frame("pool", 2)}, 6400, {.is_idle = true}, true)
                              .add({user_frame("prepare", 3)}, 500, {.when = When::setup})
                              .profile();
  const Lines lines = profile.lines();
  REQUIRE(lines.rows.size() == 1);
  CHECK(lines.idle_rows.at(0).location.function == "pool");
  CHECK(lines.setup_us == 5'000'000);
  CHECK(profile.lines({.whole_run = true}).rows.at(0).location.function == "prepare");
}

TEST_CASE("samples find data loading in the unexplained time, and in no other") {
  MadeUpSamples::Context loading = MadeUpSamples::in_step();
  loading.phase = "data";
  const auto data =
      std::make_shared<detail::ProfileData>(MadeUpSamples()
                                                .add_operators(600)
                                                .add({user_frame("get", 3)}, 400, loading)
                                                .profile()
                                                .data());
  const auto data_us = [&] {
    const std::vector<NamedTime> phases = analyze(Profile(data)).ranks.at(0).mean_phases;
    const auto found = std::ranges::find(phases, "data", &NamedTime::name);
    return found != phases.end() ? found->time_us : 0;
  };
  CHECK(data_us() == 0);
  data->totals.phases.time_ns = {{"forward", 5'000'000'000}, {"remainder", 5'000'000'000}};
  CHECK(data_us() == 40'000);
  CHECK(analyze(Profile(data)).findings.at(0).id == "data-loader");
}

TEST_CASE("whose Python file it is goes by its path") {
  for (const auto& [file, origin] : std::initializer_list<std::pair<const char*, Origin>>{
           {"/home/ann/torch/train.py", Origin::user},
           {"/home/ann/stepscope/train.py", Origin::user},
           {"train.py", Origin::user},
           {"<string>", Origin::user},
           {"/v/lib/python3.12/site-packages/torch/nn/functional.py", Origin::torch},
           {"torch/nn/functional.py", Origin::torch},
           {"/usr/lib/python3/dist-packages/monai/x.py", Origin::library},
           {"/usr/lib/python3.10/json/decoder.py", Origin::library},
           {"threading.py", Origin::library},
           {"<frozen importlib._bootstrap>", Origin::library},
           {"/lib/stepscope-run/_stepscope_layers/_models.py", Origin::profiler},
           {"/lib/stepscope-run/sitecustomize.py", Origin::profiler},
           {"/home/sitecustomize.py", Origin::user},
           {"/build/python/stepscope/_hook.py", Origin::profiler}}) {
    INFO(file);
    CHECK(detail::origin_of_python_file(file) == origin);
  }
  CHECK(detail::parse_frame("a (1).py(12): f").location == Location{"a (1).py", 12, "f"});
}

TEST_CASE("slow-code needs over a tenth of a step, and enough samples to be sure") {
  const auto with_own = [](std::int64_t own, std::int64_t all) {
    return finding_ids(
        MadeUpSamples().add({user_frame("metric", 9)}, own).add_operators(all - own));
  };
  CHECK(with_own(150, 1000) == Ids{"slow-code /src/train.py:9"});
  CHECK(with_own(90, 1000).empty());
  CHECK(with_own(105, 1000).empty());
  CHECK(with_own(9, 10).empty());
}

TEST_CASE("slow-code leaves out torch, hooks, validation, the first step and idle threads") {
  const auto with = [](const MadeUpSamples::Context& context, Origin callee = Origin::library) {
    return finding_ids(MadeUpSamples()
                           .add({user_frame("f", 9), other_frame("g", callee)}, 500, context)
                           .add_operators(500));
  };
  CHECK(with(MadeUpSamples::in_step()).size() == 1);
  CHECK(with(MadeUpSamples::in_step(), Origin::torch).empty());
  CHECK(with({.phase = "hook: Log", .when = When::step, .on_loop_thread = true}).empty());
  CHECK(with({.phase = "validation", .when = When::step, .on_loop_thread = true}).empty());
  CHECK(with({.phase = "data", .when = When::step}).empty());
  CHECK(with({.when = When::aside, .on_loop_thread = true}).empty());
  CHECK(with({.when = When::step, .is_idle = true}).empty());
}

TEST_CASE("a step that waits for another thread is blamed on what that thread runs") {
  CHECK(finding_ids(MadeUpSamples()
                        .add({user_frame("take_game", 4)}, 800, MadeUpSamples::in_step(), true)
                        .add({user_frame("play", 20)}, 790, {.when = When::step})
                        .add_operators(200)) == Ids{"slow-code /src/train.py:20"});
}

TEST_CASE("gc fires over 2% of the steps' time, and not for one long collection") {
  const auto with_gc = [](detail::GcTotals gc) {
    MadeUpSamples run;
    run.samples().totals.gc_in_steps = gc;
    return finding_ids(run.add_operators(1000));
  };
  CHECK(with_gc({.collections = 5, .time_ns = 250'000'000, .longest_ns = 60'000'000}) == Ids{"gc"});
  CHECK(with_gc({.collections = 5, .time_ns = 190'000'000, .longest_ns = 60'000'000}).empty());
  CHECK(with_gc({.collections = 5, .time_ns = 500'000'000, .longest_ns = 490'000'000}).empty());
}

TEST_CASE("a diff compares functions, so lines that moved are no change") {
  const auto run = [](std::int64_t shift, std::int64_t in_metric, const std::string& folder) {
    return MadeUpSamples()
        .add({user_frame("forward", 10 + shift, folder + "/train.py")}, 500 + (shift / 5))
        .add({user_frame("metric", 20 + shift, folder + "/train.py")}, in_metric)
        .profile();
  };
  const auto changes = detail::compare_functions(run(0, 100, "/a"), run(30, 400, "/b"), 1000);
  REQUIRE(changes.size() == 2);
  CHECK(changes[0].function == "metric");
  CHECK(changes[0].time_change == 30'000);
  CHECK(changes[0].significant);
  CHECK_FALSE(changes[1].significant);
}

TEST_CASE("endless new stacks stay within the limits, and lose no time", "[simulation]") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  MadeUpSamples run;
  constexpr std::int64_t kRareStacks = 30'000;
  for (int index = 0; index < kRareStacks; ++index) {
    std::vector frames{user_frame("main", 1)};
    for (auto depth = random() % 6; depth-- > 0;) {
      frames.push_back(user_frame("f", 100 + static_cast<std::int64_t>(random() % 50'000)));
    }
    run.add(frames, 1, {.range = std::to_string(index % 3000)});
    run.add({user_frame("main", 1), user_frame("hot", 2)}, 1);
  }
  const detail::Samples& samples = run.samples();
  CHECK(samples.rows.size() <= detail::SampleTable::kUsualRows);
  CHECK(samples.frames.size() <= detail::SampleTable::kUsualRows);
  CHECK(samples.contexts.size() <= detail::SampleTable::kUsualRows);
  const Lines lines = run.profile().lines();
  CHECK(lines.samples == 2 * kRareStacks);
  CHECK(lines.rows.at(0).location.function == "hot");
  CHECK(lines.rows.at(0).samples == kRareStacks);
}

TEST_CASE("a summary keeps its samples, and damaged ones are passed over") {
  MadeUpSamples run;
  run.add({user_frame("a\"\\\n<é>", 3)}, 40, {.range = "io"}, true).add_operators(7);
  run.samples().source["/src/train.py"][3] = "x = 1";
  run.samples().totals.gc = {.collections = 1, .time_ns = 5, .longest_ns = 5};
  const test::ScratchFolder folder;
  detail::save_summary(folder / "w.summary.json", run.profile().data(), "w");
  const std::string saved = detail::samples_json(run.profile().data().samples);
  CHECK(detail::samples_json(load(folder / "w.summary.json").data().samples) == saved);

  const auto sets = detail::samples_from(
      R"([{"frames":[["f",1,"g","user"],7],"stacks":[[0,0],[5,0],[0,9]],"contexts":[{}],
           "rows":[[1,0,5,0,1],[3,0,7,0,1],[1,4,9,0,1],[1,0,-1,1e99,"x"],null]}, 3])");
  const std::vector<detail::SampleView> rows = detail::view_samples(sets);
  CHECK(rows.at(0).facts.line->location.function == "g");
  CHECK(rows.at(1).facts.line == nullptr);
  CHECK(rows.at(1).time.running_ns == 7);
}

TEST_CASE("the pace falls until the cost fits, and rises again") {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  detail::SamplePace pace(100, 0.004, 30'000'000);
  const auto run_for = [&](int seconds, std::int64_t sample_ns) {
    std::int64_t spent_ns = 0;
    for (int second = 0; second < seconds; ++second) {
      const std::int64_t cost_ns = sample_ns * kSecondNs / pace.period_ns();
      pace.add(kSecondNs, kSecondNs, cost_ns);
      spent_ns += cost_ns;
    }
    return static_cast<double>(spent_ns) / seconds / kSecondNs;
  };
  run_for(20, 400'000);
  const double share = run_for(100, 400'000);
  CHECK((share > 0.0036 && share < 0.0042));
  CHECK(pace.timer_period_ns(56'000) == 20'000'000);
  run_for(20, 10'000);
  CHECK(pace.period_ns() == kSecondNs / 100);
}

}  // namespace
}  // namespace lines_test
