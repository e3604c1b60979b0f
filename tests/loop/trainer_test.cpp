#include <stepscope/core.h>

#include <memory>
#include <stdexcept>

#include "support/checks.h"
#include "support/journal.h"

using namespace stepscope;
using namespace test;

TEST_CASE("Trainer validates at doubling steps, and logs returned losses") {
  std::string journal;
  Numbers validated_after;
  std::vector<double> losses;
  Trainer trainer([](std::int64_t batch) { return batch; });
  trainer.validate(
      std::make_unique<Numbers>(Numbers{2, 4}), [](auto& batch) { return batch; }, doubling());
  auto& hook = trainer.add<JournalHook>(journal);
  hook.actions[")pass"] = [&](Context& context) {
    validated_after.push_back(context.step() + 1);
    CHECK(context.metric("loss") == 3.0);
  };
  hook.actions[")step"] = [&](Context& context) {
    losses.push_back(context.metric("loss").value_or(0));
  };
  trainer.fit(Numbers{7, 8, 9}, {.epochs = 3});
  CHECK(validated_after == Numbers{1, 2, 4, 8});
  CHECK(losses == std::vector<double>{7, 8, 9, 7, 8, 9, 7, 8, 9});
  CHECK(journal.ends_with(")run "));
}

TEST_CASE("Trainer's limits are totals") {
  const auto steps_run = [](const Numbers& range, FitOptions fit, const LoopOptions& loop = {}) {
    int steps = 0;
    Trainer([&](auto&) { ++steps; }, loop).fit(range, fit);
    return steps;
  };
  CHECK(steps_run(Numbers(3), {}) == 3);
  CHECK(steps_run(Numbers(3), {.max_steps = 7}) == 7);
  CHECK(steps_run(Numbers(3), {.epochs = 2, .max_steps = 100}) == 6);
  CHECK(steps_run(Numbers(3), {.max_steps = 0}) == 0);
  CHECK(steps_run({}, {.max_steps = 5}) == 0);
  CHECK(steps_run(Numbers(3), {.max_steps = 7}, {.first_step = 5}) == 2);
  CHECK(steps_run(Numbers(3), {.epochs = 3}, {.first_epoch = 2}) == 3);
  CHECK_THROWS_WITH(steps_run({}, {.epochs = -1}), ContainsSubstring("epochs is -1"));
}

TEST_CASE("Trainer fetches nothing past max_steps, and validates after an epoch by default") {
  std::string journal;
  Trainer trainer([](auto&, Loop& loop) { loop.phase("forward").end(); });
  trainer.add<JournalHook>(journal);
  trainer.validate(Numbers(1), [](auto&, Context& context) { context.log("accuracy", 1); });
  trainer.fit(Numbers(5), {.max_steps = 1});
  CHECK(journal == "run( epoch( fetch( )fetch step( phase( )phase )step )epoch pass( )pass )run ");
}

TEST_CASE("Trainer shows hooks the step function's exception") {
  std::string journal;
  bool has_exception = false;
  Trainer trainer([](auto&) { throw std::runtime_error("diverged"); });
  trainer.add<JournalHook>(journal).actions["exception"] = [&](Context& context) {
    has_exception = context.exception() != nullptr;
  };
  CHECK_THROWS_WITH(trainer.fit(Numbers(2)), "diverged");
  CHECK(has_exception);
  CHECK(journal.ends_with("step( exception )step )epoch "));
}
