#include "support/checks.h"
#include "support/timed_loop.h"

namespace test {
namespace {

TEST_CASE("counts add up within a step, and those before it are its own") {
  stepscope::Loop loop;
  const stepscope::Context& context = loop.context();
  loop.count("tokens", 1);
  {
    const auto step = loop.step();
    loop.count("tokens", 2);
    loop.count("tokens", 4);
    {
      const auto pass = loop.validation();
      loop.count("tokens", 100);
      CHECK(context.metric("tokens") == 100);
    }
    CHECK(context.metrics() == TimedLoop::Metrics{{"tokens", 7}});
    CHECK(context.logged_metrics().empty());
  }
  loop.count("tokens", 8);
  CHECK(context.metric("tokens") == 7);
  loop.step().end();
  CHECK(context.metric("tokens") == 8);
  loop.step().end();
  CHECK(context.counts().empty());
}

TEST_CASE("a count that has no rate is refused") {
  stepscope::Loop loop;
  for (const double amount : {-1.0, kNan, kInfinity}) {
    CHECK_THROWS_AS(loop.count("tokens", amount), std::invalid_argument);
  }
  CHECK_THROWS_AS(loop.count("", 1), std::invalid_argument);
  CHECK_THROWS_AS(loop.count("steps", 1), std::invalid_argument);
  loop.step().end();
  CHECK(loop.context().counts().empty());
}

TEST_CASE("a metric source is asked only when a step's metrics are read") {
  TimedLoop run;
  int calls = 0;
  run.loop.add<stepscope::NanGuardHook>();
  stepscope::Context& context = run.loop.context();
  context.add_metric_source([&](const stepscope::Context& /*ended*/) {
    return TimedLoop::Metrics{{"stepscope/calls", ++calls}};
  });
  CHECK(context.metrics().empty());
  run.step({{"loss", 1}});
  CHECK(context.metric("loss") == 1);
  CHECK_FALSE(context.metric("absent"));
  CHECK(context.metric("stepscope/calls") == 1);
  run.loop.finish();
  CHECK(context.metrics() == TimedLoop::Metrics{{"loss", 1}});
}

TEST_CASE("the timer takes counted samples") {
  TimedLoop run;
  const auto& timer = run.loop.add<stepscope::TimerHook>(stepscope::TimerOptions{.report = false});
  run.loop.count("samples", 3);
  run.loop.count("samples", 5);
  run.step({}, std::chrono::seconds(2));
  CHECK(timer.timings().samples_per_second() == 4);
}

}  // namespace
}  // namespace test
