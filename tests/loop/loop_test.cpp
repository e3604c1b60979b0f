#include <stepscope/core.h>
#include <catch2/generators/catch_generators.hpp>

#include <chrono>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include "support/checks.h"
#include "support/journal.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

namespace {

/// Like a LibTorch loader: not a std::range, and its first fetch happens in the first comparison.
struct LazyLoader {
  int batches = 1;
  std::function<void()> on_fetch;

  struct Iterator {
    LazyLoader* loader;
    mutable int batch = -1;

    bool operator!=(const Iterator& /*end*/) const {
      if (batch < 0) {
        batch = 0;
        loader->on_fetch();
      }
      return batch < loader->batches;
    }
    void operator++() {
      ++batch;
      loader->on_fetch();
    }
    int& operator*() const { return batch; }
  };
  Iterator begin() { return {this}; }
  Iterator end() { return {this}; }
};

void run_epoch(Loop& loop, auto&& range) {
  for ([[maybe_unused]] auto& batch : loop.epoch(range)) {
  }
}

}  // namespace

TEST_CASE("Lazy fetching happens inside the fetch, and an empty fetch makes no step") {
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal);
  const auto loader = std::make_unique<LazyLoader>(1, [&] { journal += "load "; });
  for (auto& batch : loop.epoch(loader)) {
    const auto phase = loop.phase("forward");
    journal += std::to_string(batch) + " ";
  }
  loop.finish();
  CHECK(
      journal ==
      "run( epoch( fetch( load )fetch step( phase( 0 )phase )step fetch( load )fetch )epoch )run ");
}

TEST_CASE("Begins run by priority, then by order of adding, and ends in reverse") {
  std::string journal;
  Loop loop;
  loop.add(std::make_shared<JournalHook>(journal, "c"), {.priority = 5});
  loop.add<JournalHook>(journal, "a");
  loop.add<JournalHook>(journal, "b");
  loop.step().end();
  CHECK(journal == "a:run( b:run( c:run( a:step( b:step( c:step( c:)step b:)step a:)step ");
}

TEST_CASE("An epoch takes containers, arrays, views and temporaries") {
  Loop loop;
  Numbers seen;
  Numbers changed{1};
  for (auto& batch : loop.epoch(changed)) {
    batch = 2;
  }
  for (auto& batch : loop.epoch(std::views::iota(3, 5))) {
    seen.push_back(batch);
  }
  for (auto& batch : loop.epoch(std::make_unique<Numbers>(Numbers{5, 6}))) {
    seen.push_back(batch);
  }
  const int array[] = {7};  // NOLINT(modernize-avoid-c-arrays)
  for (const auto& batch : loop.epoch(array)) {
    seen.push_back(batch);
  }
  CHECK(changed == Numbers{2});
  CHECK(seen == Numbers{3, 4, 5, 6, 7});
  CHECK(loop.context().step() == 6);
  CHECK_THROWS_WITH(loop.epoch(std::unique_ptr<Numbers>()), ContainsSubstring("null"));
}

TEST_CASE("A resumed loop counts on, and triggers gate whole steps") {
  std::string journal;
  Numbers steps;
  Numbers epochs;
  Loop loop({.first_step = 97, .first_epoch = 4});
  auto& hook = loop.add(std::make_shared<JournalHook>(journal), {.trigger = every(100)});
  hook.actions[")step"] = [&](Context& context) { steps.push_back(context.step()); };
  hook.actions[")epoch"] = [&](Context& context) { epochs.push_back(context.epoch()); };
  for (int epoch = 0; epoch < 2; ++epoch) {
    for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(3))) {
      loop.phase("work").end();
    }
  }
  CHECK(steps == Numbers{99});
  CHECK(epochs == Numbers{4, 5});
  CHECK(journal == "run( epoch( fetch( )fetch step( phase( )phase )step )epoch epoch( )epoch ");
}

TEST_CASE("break ends the step and the epoch") {
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal);
  for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(5))) {
    break;
  }
  CHECK(journal == "run( epoch( fetch( )fetch step( )step )epoch ");
}

TEST_CASE("A stop is permanent, and the loader is not touched again") {
  std::string journal;
  int fetches = 0;
  LazyLoader loader{.batches = 10, .on_fetch = [&] { ++fetches; }};
  Loop loop;
  loop.add<JournalHook>(journal).actions[")step"] = &Context::request_stop;
  run_epoch(loop, loader);
  run_epoch(loop, loader);
  CHECK(loop.stop_requested());
  CHECK(fetches == 1);
  CHECK(journal == "run( epoch( fetch( )fetch step( )step )epoch ");
}

TEST_CASE("Metrics average within a step or pass, and stay apart") {
  std::string journal;
  std::vector<std::optional<double>> seen;
  Loop loop;
  auto& hook = loop.add<JournalHook>(journal);
  hook.actions[")step"] =
      hook.actions[")pass"] = [&](Context& context) { seen.push_back(context.metric("loss")); };
  {
    const auto step = loop.step();
    loop.log("loss", 1);
    {
      const auto pass = loop.validation();
      for (const auto& batch : loop.validation(std::vector{10, 20})) {
        loop.log("loss", batch);
      }
      loop.log("loss", 60);
    }
    loop.log("loss", 3);
  }
  CHECK(loop.context().metrics() == std::map<std::string, double>{{"loss", 2}});
  loop.step().end();
  loop.validation().end();
  CHECK(seen == std::vector<std::optional<double>>{30, 2, std::nullopt, std::nullopt});
  CHECK(journal == "run( step( pass( )pass )step step( )step pass( )pass ");
}

TEST_CASE("Phases nest, and a reassigned guard ends the old phase") {
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal).actions[")phase"] = [&](Context& context) {
    journal += context.phase() + " ";
  };
  const auto step = loop.step();
  journal.clear();
  auto phase = loop.phase("first");
  loop.phase("inner").end();
  phase = loop.phase("second");
  CHECK(loop.context().phase() == "second");
  CHECK(journal == "phase( phase( )phase inner phase( )phase first ");
}

TEST_CASE("A step's time splits into data, phases, hooks and the rest") {
  const int priority = GENERATE(-1, 1);
  const std::string callback = GENERATE("step(", ")phase", ")step");
  std::chrono::nanoseconds now{};
  std::string journal;
  Loop loop({.clock = [&] { return now; }});
  loop.add<JournalHook>(journal, "quick");
  loop.add(std::make_shared<JournalHook>(journal, "slow"), {.priority = priority})
      .actions[callback] = [&](Context&) { now += 50ms; };
  for ([[maybe_unused]] auto& batch : loop.epoch(LazyLoader{2, [&] { now += 20ms; }})) {
    {
      const auto phase = loop.phase("compute");
      now += 30ms;
    }
    now += 10ms;
  }
  const StepTimes times = loop.context().step_times();
  CHECK(times.data.count() == Approx(0.020));
  CHECK(times.phases.at("compute").count() == Approx(0.030));
  CHECK(times.other.count() == Approx(0.010));
  CHECK(times.hooks.at("slow").count() == Approx(0.050));
  CHECK(times.hooks.at("quick").count() == 0);
  CHECK(times.wall.count() == Approx(0.110));
  CHECK(loop.context().run_duration().count() == Approx(0.240));
}

TEST_CASE("A hook can run a validation pass") {
  std::chrono::nanoseconds now{};
  std::string journal;
  Loop loop({.clock = [&] { return now; }});
  loop.add<JournalHook>(journal).actions[")step"] = [&](Context& context) {
    const auto pass = loop.validation();
    now += 7ms;
    CHECK(context.phase_duration().count() == Approx(0.007));
  };
  loop.step().end();
  CHECK(journal == "run( step( )step pass( )pass ");
  CHECK(loop.context().step_times().validation.count() == Approx(0.007));
}

TEST_CASE("A hook is named after its class") {
  struct MyHook : Hook {};
  CHECK(MyHook().name() == "MyHook");
}

TEST_CASE("Misuse of a loop says what to do instead") {
  std::string journal;
  Loop loop;
  CHECK_THROWS_WITH(loop.add(std::shared_ptr<Hook>()), ContainsSubstring("null"));
  CHECK_THROWS_WITH(Loop({.first_step = -1}), ContainsSubstring("first_step is -1"));
  {
    const auto pass = loop.validation();
    CHECK_THROWS_WITH(loop.step(), ContainsSubstring("end the pass first"));
  }
  loop.add<JournalHook>(journal);
  CHECK(journal == "run( ");
  {
    const auto step = loop.step();
    CHECK_THROWS_WITH(loop.step(), ContainsSubstring("inside another step"));
    CHECK_THROWS_WITH(run_epoch(loop, Numbers(1)), ContainsSubstring("Loop::validation(range)"));
  }
  CHECK_THROWS_WITH(loop.add<JournalHook>(journal), ContainsSubstring("before the first step"));
  loop.finish();
  loop.finish();
  CHECK_THROWS_WITH(loop.step(), ContainsSubstring("use a new Loop"));
  CHECK(journal == "run( step( )step )run ");
}

TEST_CASE("A guard may outlive its loop") {
  std::string journal;
  Guard step;
  {
    Loop loop;
    loop.add<JournalHook>(journal);
    step = loop.step();
  }
  step.end();
  CHECK(journal == "run( step( )step )run ");
}
