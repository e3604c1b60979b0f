#include <stepscope/core.h>
#include <catch2/generators/catch_generators.hpp>

#include <forward_list>
#include <memory>
#include <optional>
#include <ranges>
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

TEST_CASE("A resumed Trainer goes on with the batch and epoch that came next") {
  const LoopOptions start =
      GENERATE(LoopOptions{.first_step = 15}, LoopOptions{.first_step = 15, .first_epoch = 1},
               LoopOptions{.first_step = 15, .first_epoch = 2},
               LoopOptions{.first_step = 15, .first_epoch = 1, .first_batch = 5},
               LoopOptions{.first_step = 5}, LoopOptions{.first_step = 5, .first_epoch = 1},
               LoopOptions{.first_step = 10}, LoopOptions{.first_step = 20, .first_epoch = 1},
               LoopOptions{.first_step = 20, .first_epoch = 2},
               LoopOptions{.first_step = 20, .first_epoch = 1, .first_batch = 10},
               LoopOptions{.first_step = 30});
  const FitOptions limit = GENERATE(FitOptions{.epochs = 3}, FitOptions{.max_steps = 30});
  CAPTURE(start.first_step, start.first_epoch);
  const auto check = [&](const auto& range) {
    std::int64_t next = start.first_step;
    Trainer trainer(
        [&](int batch, Context& context) {
          CHECK(batch == next % 10);
          CHECK(context.epoch() == next / 10);
          CHECK(context.step() == next++);
        },
        start);
    trainer.fit(range, limit);
    CHECK(next == 30);
  };
  check(std::views::iota(0, 10));
  check(std::forward_list{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

TEST_CASE("A resumed Trainer reads an endless range once, and skips nothing if told so") {
  const auto batches_from = [](const LoopOptions& start) {
    Numbers seen;
    Trainer([&](int batch) { seen.push_back(batch); }, start)
        .fit(std::views::iota(0), {.max_steps = 7});
    return seen;
  };
  CHECK(batches_from({.first_step = 5}) == Numbers{5, 6});
  CHECK(batches_from({.first_step = 5, .first_batch = 0}) == Numbers{0, 1});
}

TEST_CASE("A Loop skips first_batch batches, outside any step") {
  std::string journal;
  Loop loop({.first_step = 2, .first_batch = 2});
  loop.add<JournalHook>(journal);
  Numbers seen;
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const std::int64_t batch : loop.epoch(Numbers{7, 8, 9})) {
      seen.push_back(batch);
    }
  }
  CHECK(seen == Numbers{9, 7, 8, 9});
  CHECK(journal.starts_with("run( epoch( fetch( )fetch step( )step fetch( )fetch )epoch "));
}
