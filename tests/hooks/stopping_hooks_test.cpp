#include <stdexcept>

#include "support/checks.h"
#include "support/timed_loop.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

TEST_CASE("early stopping waits out its patience, counted from the best") {
  TimedLoop run;
  const auto& hook = run.loop.add<EarlyStoppingHook>(
      EarlyStoppingOptions{.patience = 2, .min_delta = 0.1, .console = run.console});
  for (const double loss : {5.0, 6.0, 4.0, 3.95, kNan, 1.0}) {
    run.epoch({9, 9});
    if (!run.loop.stop_requested()) {
      run.validate({{"loss", loss}});
    }
  }
  CHECK(hook.stopped());
  CHECK(hook.best() == 4);
  CHECK(hook.best_steps_done() == 6);
  CHECK(run.loop.context().step() == 10);
  CHECK(run.console.str() ==
        "stepscope: EarlyStoppingHook stops training at 10 steps: loss has not improved on 4, "
        "reached at 6 steps\n");
}

TEST_CASE("a training goal takes epochs' means or, with a trigger, single steps") {
  const MetricGoal goal{.better = Better::higher, .source = MetricSource::training};
  TimedLoop run;
  const auto hook = std::make_shared<EarlyStoppingHook>(
      EarlyStoppingOptions{.goal = goal, .patience = 1, .console = run.console});
  run.loop.add(hook);
  run.epoch({1, 3});
  run.validate({{"loss", 100}});
  run.epoch({9, 1});
  CHECK_FALSE(hook->stopped());
  run.epoch({2, 8});
  CHECK((hook->stopped() && hook->best() == 5));

  TimedLoop again;
  again.loop.add(hook, {.trigger = every(2)});
  again.epoch({9, 1, 0, 2, 9, 2, 9, 9});
  CHECK(hook->best() == 2);
  CHECK(again.loop.context().step() == 6);
}

TEST_CASE("a goal that can never be judged is reported once") {
  TimedLoop run;
  run.loop.add<EarlyStoppingHook>(EarlyStoppingOptions{.console = run.console});
  run.epoch({1});
  std::string expected = "did nothing: no validation pass ran";
  SECTION("no pass") {}
  SECTION("another name") {
    run.validate({{"val_loss", 1}});
    run.validate({{"val_loss", 1}});
    expected = R"(waits for the metric "loss", which this pass did not log; it has "val_loss")";
  }
  run.loop.finish();
  CHECK_THAT(run.console.str(), ContainsSubstring(expected));
  CHECK(std::ranges::count(run.console.str(), '\n') == 1);
}

TEST_CASE("two passes that log the goal's metric get a warning") {
  TimedLoop run;
  run.loop.add<EarlyStoppingHook>(EarlyStoppingOptions{.console = run.console});
  run.step();
  run.validate({{"loss", 1}});
  run.validate({{"loss", 2}});
  CHECK_THAT(run.console.str(), ContainsSubstring("twice with no step between"));
}

TEST_CASE("a pass that an exception cuts short is not judged") {
  TimedLoop run;
  const auto& hook = run.loop.add<EarlyStoppingHook>(EarlyStoppingOptions{.console = run.console});
  CHECK_THROWS([&] {
    const auto pass = run.loop.validation();
    run.loop.log("loss", 0);
    throw std::runtime_error("out of memory");
  }());
  run.validate({{"loss", 7}});
  CHECK(hook.best() == 7);
}

TEST_CASE("the guard throws before the next step, naming the metric and the step") {
  TimedLoop run;
  const auto& guard = run.loop.add<NanGuardHook>();
  CHECK_THROWS_WITH(run.epoch({1, 2, -kNan, 4}),
                    R"(stepscope: the metric "loss" is nan in step 2)");
  CHECK(guard.tripped_step() == 2);
  CHECK(run.loop.context().step() == 3);
  CHECK_THROWS_AS(run.validate({{"accuracy", -kInfinity}}), NonFiniteError);
}

TEST_CASE("the guard can stop or warn, after several bad values in a row") {
  for (const NanAction action : {NanAction::stop, NanAction::warn}) {
    TimedLoop run;
    const auto& guard = run.loop.add<NanGuardHook>(
        NanGuardOptions{.action = action, .patience = 2, .console = run.console});
    run.epoch({kInfinity, 1, kNan, kNan, kNan, 1});
    run.loop.finish();
    CHECK(guard.tripped_step() == 3);
    CHECK(run.loop.context().step() == (action == NanAction::stop ? 4 : 6));
    CHECK(std::ranges::count(run.console.str(), '\n') == 1);
  }
}

TEST_CASE("the guard checks the metrics that it is given, and says if one never came") {
  TimedLoop run;
  run.loop.add<NanGuardHook>(NanGuardOptions{.metrics = {"loss", "los"}, .console = run.console});
  run.step({{"loss", 1}, {"gradient", kInfinity}});
  run.loop.finish();
  CHECK(run.console.str() == "stepscope: NanGuardHook never saw the metric \"los\"\n");

  TimedLoop silent;
  silent.loop.add<NanGuardHook>(NanGuardOptions{.console = silent.console});
  silent.loop.add<SystemMonitorHook>();
  for ([[maybe_unused]] const int batch : silent.loop.epoch(std::vector{1})) {
  }
  CHECK_THAT(silent.console.str(), ContainsSubstring("has seen no metric"));
}
