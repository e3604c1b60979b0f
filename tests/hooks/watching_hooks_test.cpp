#include <cmath>
#include <forward_list>
#include <ranges>
#include <stdexcept>

#include "support/checks.h"
#include "support/timed_loop.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

TEST_CASE("the timer's parts add up, whichever hook is added first") {
  for (const int priority : {-1, 1}) {
    TimedLoop run;
    const auto& timer =
        run.loop.add<TimerHook>(TimerOptions{.samples_per_step = 22, .console = run.console});
    run.loop.add(std::make_shared<LambdaHook>(LambdaOptions{
                     .name = "slow", .on_step_end = [&](Context&) { run.now += 50ms; }}),
                 {.priority = priority});
    run.loop.add<LambdaHook>(LambdaOptions{
        .on_fetch_end = [&](Context& context) { run.now += context.has_batch() ? 0ms : 1s; }});
    const auto slow_fetch = std::views::transform([&](int batch) {
      run.now += 20ms;
      return batch;
    });
    for ([[maybe_unused]] const int batch : run.loop.epoch(std::views::iota(0, 4) | slow_fetch)) {
      auto compute = run.loop.phase("compute");
      run.now += 30ms;
      compute.end();
      run.now += 10ms;
    }
    run.loop.finish();

    const Timings& timings = timer.timings();
    CHECK(timings.step.count == 4);
    CHECK(timings.step.total.count() == Approx(0.44));
    CHECK(timings.data.mean().count() == Approx(0.02));
    CHECK(timings.processing.mean().count() == Approx(0.04));
    CHECK(timings.phases.at("compute").mean().count() == Approx(0.03));
    CHECK(timings.hooks.at("slow").mean().count() == Approx(0.05));
    CHECK(timings.samples_per_second() == Approx(200));
    CHECK_THAT(run.console.str(), ContainsSubstring("Samples per second: 200.0"));
    CHECK_THAT(run.console.str(), ContainsSubstring("200.000ms   45.45%   50.000ms"));
  }
}

TEST_CASE("the timer gives the spread and its steps, less warm-up and failed steps") {
  TimedLoop run(100);
  const auto& timer = run.loop.add<TimerHook>(
      TimerOptions{.skip_first = 1, .report = false, .console = run.console});
  for (const auto time : {60s, 4s, 2s, 9s, 5s}) {
    run.step({{"samples", 10}}, time);
  }
  CHECK_THROWS([&] {
    const auto step = run.loop.step();
    throw std::runtime_error("cut short");
  }());
  run.loop.finish();

  const TimeStatistics& step = timer.timings().step;
  CHECK(step.mean() == 5s);
  CHECK(step.deviation().count() == Approx(std::sqrt(26.0 / 3)));
  CHECK(std::pair(step.min, step.min_step) == std::pair<Duration, std::int64_t>(2s, 102));
  CHECK(std::pair(step.max, step.max_step) == std::pair<Duration, std::int64_t>(9s, 103));
  CHECK(timer.timings().samples_per_second() == Approx(2));
  CHECK(run.console.str().empty());
}

TEST_CASE("a timer with a trigger times those steps, and keeps validation apart") {
  TimedLoop run;
  const auto& timer = run.loop.add(
      std::make_shared<TimerHook>(TimerOptions{.samples_per_step = 8, .console = run.console}),
      {.trigger = every(3)});
  for (int index = 0; index < 7; ++index) {
    const auto step = run.loop.step();
    run.now += 1s;
    const auto pass = run.loop.validation();
    run.now += 4s;
  }
  CHECK(timer.timings().step.total == 10s);
  CHECK(timer.timings().validation.total == 8s);
  CHECK(timer.timings().samples_per_second() == Approx(8));
}

TEST_CASE("the timer's names are capped and printable, and no steps is no table") {
  TimedLoop run;
  const auto& timer = run.loop.add<TimerHook>(TimerOptions{.console = run.console});
  CHECK(timer.timings().table() == "No step was timed.\n");
  for (int index = 0; index < 1500; ++index) {
    const auto step = run.loop.step();
    const auto phase = run.loop.phase("\x1b[31m" + std::to_string(index));
    run.now += 1s;
  }
  CHECK(timer.timings().phases.size() == 1001);
  CHECK(timer.timings().phases.at("(others)").total == 500s);
  CHECK(timer.timings().table().find('\x1b') == std::string::npos);
  CHECK_FALSE(timer.timings().samples_per_second());
}

TEST_CASE("off a terminal, progress is plain lines, one an interval") {
  TimedLoop run;
  run.loop.add<ProgressHook>(ProgressOptions{.console = run.console});
  run.epoch(std::vector(20, 0.123456));
  run.validate({{"accuracy\n", 0.5}, {"system/cpu_percent", 1}});
  run.loop.finish();
  CHECK(run.console.str() ==
        "epoch 0  1/20  5%  1 steps/s  0:19 left  loss 0.1235\n"
        "epoch 0  11/20  55%  1 steps/s  0:09 left  loss 0.1235\n"
        "epoch 0  20/20  100%  1 steps/s  in 0:20  loss 0.1235\n"
        "validation at 20 steps  accuracy\\n 0.5\n");
}

TEST_CASE("a range with no size gets its time left from the previous epoch") {
  TimedLoop run;
  run.loop.add<ProgressHook>(ProgressOptions{.interval = 1h, .console = run.console});
  const std::forward_list<int> batches(3);
  for (int epoch = 0; epoch < 2; ++epoch) {
    for ([[maybe_unused]] const int batch : run.loop.epoch(batches)) {
      run.now += 2s;
    }
  }
  run.epoch({});
  CHECK(run.console.str() ==
        "epoch 0  1  2 s/step  in 0:02\n"
        "epoch 0  3  2 s/step  in 0:06\n"
        "epoch 1  1/3  33%  2 s/step  0:04 left\n"
        "epoch 1  3/3  100%  2 s/step  in 0:06\n");
}

TEST_CASE("a resumed run's bar counts on, and its rate covers only its own steps") {
  TimedLoop run(500);
  run.loop.add<ProgressHook>(
      ProgressOptions{.total_steps = 10'000, .metrics = {"b"}, .console = run.console});
  run.step({{"a", 1}, {"b", 2}}, 500ms);
  run.step({}, 500ms);
  run.loop.finish();
  CHECK(run.console.str() ==
        "step 501/10000  5%  2 steps/s  1:19:10 left  b 2\n"
        "step 502/10000  5%  2 steps/s  in 0:01  b 2\n");
}

TEST_CASE("on a terminal, the bar redraws one line that fits") {
  for (const std::size_t columns : {20, 60, 200}) {
    std::vector<std::string> writes;
    TimedLoop run;
    run.loop.add<ProgressHook>(ProgressOptions{
        .console = Console([&](std::string_view text) { writes.emplace_back(text); },
                           [&] { return columns; })});
    run.epoch({4, 3, 2, 1});
    REQUIRE(writes.size() == 5);
    for (const std::string& text : writes) {
      CHECK(text.starts_with("\r\x1b[Kepoch 0  ["));
      CHECK(text.ends_with('\n') == (&text == &writes.back()));
      CHECK(text.size() - 4 - (text.ends_with('\n') ? 1 : 0) < columns);
    }
    if (columns == 200) {
      CHECK(writes[1].ends_with(
          "[###############...............] 2/4  50%  1 steps/s  0:02 left  loss 3"));
    }
  }
}

TEST_CASE("an epoch's length is no use without epochs, and the bar says so") {
  TimedLoop run;
  run.loop.add<ProgressHook>(ProgressOptions{.steps_per_epoch = 5, .console = run.console});
  run.step();
  CHECK_THAT(run.console.str(), ContainsSubstring("in no epoch; set total_steps"));
}

TEST_CASE("a console that fails falls silent, and training goes on") {
  int attempts = 0;
  TimedLoop run;
  run.loop.add<ProgressHook>(
      ProgressOptions{.interval = 0s, .console = Console([&](std::string_view) {
                                        ++attempts;
                                        throw std::runtime_error("closed");
                                      })});
  run.epoch({3, 2, 1});
  run.loop.finish();
  CHECK(attempts == 1);
}

TEST_CASE("the monitor samples once an interval, for hooks on either side of it") {
  TimedLoop run;
  Numbers sampled;
  const LambdaOptions reader{.on_step_end = [&](Context& context) {
    if (context.metric("system/process_memory_bytes") > 1e6) {
      sampled.push_back(context.step());
    }
  }};
  run.loop.add<LambdaHook>(reader);
  run.loop.add<SystemMonitorHook>(SystemMonitorOptions{.interval = 3s});
  run.loop.add<LambdaHook>(reader);
  run.epoch(std::vector(7, 1.0));
  CHECK(sampled == Numbers{0, 0, 3, 3, 6, 6});
}

TEST_CASE("a lambda hook has every callback") {
  std::string calls;
  const auto note = [&](char letter) { return [&calls, letter](Context&) { calls += letter; }; };
  Loop loop;
  loop.add<LambdaHook>(LambdaOptions{"all", note('a'), note('b'), note('c'), note('d'), note('e'),
                                     note('f'), note('g'), note('h'), note('i'), note('j'),
                                     note('k'), note('l'), note('m'), note('n')});
  for ([[maybe_unused]] const int batch : loop.epoch(std::vector{1})) {
    loop.phase("part").end();
  }
  loop.validation().end();
  loop.report_exception(nullptr);
  loop.finish();
  CHECK(calls == "abcdefghicdljkmn");
}

TEST_CASE("bad options are refused, by name") {
  CHECK_THROWS_WITH(TimerHook({.samples_per_step = 0}), ContainsSubstring("samples_per_step is 0"));
  CHECK_THROWS_WITH(ProgressHook({.interval = Duration(kNan)}),
                    ContainsSubstring("interval is nan"));
  CHECK_THROWS_WITH(ProgressHook({.total_steps = 5, .steps_per_epoch = 5}),
                    ContainsSubstring("or steps_per_epoch"));
  CHECK_THROWS_WITH(SystemMonitorHook({.interval = -1s}), ContainsSubstring("interval is -1"));
  CHECK_THROWS_WITH(LambdaHook({.name = ""}), ContainsSubstring("name is empty"));
  CHECK_THROWS_WITH(CsvLogHook({.path = "logs/"}), ContainsSubstring("names no file"));
  CHECK_THROWS_WITH(EarlyStoppingHook({.min_delta = -0.5}), ContainsSubstring("min_delta is -0.5"));
  CHECK_THROWS_WITH(EarlyStoppingHook({.goal = {.metric = ""}}),
                    ContainsSubstring("metric is empty"));
  CHECK_THROWS_WITH(NanGuardHook({.patience = 0}), ContainsSubstring("patience is 0"));
  CHECK_THROWS_WITH(CheckpointHook({}), ContainsSubstring("no save function"));
  CHECK_THROWS_WITH(CheckpointHook({.keep = 0}), ContainsSubstring("keep is 0"));
}
