#include <catch2/generators/catch_generators.hpp>

#include <fstream>
#include <optional>

#include "support/checks.h"
#include "support/timed_loop.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

namespace {

struct Resuming {
  [[nodiscard]] CheckpointOptions options() {
    return {.output_dir = folder.path(),
            .save = [](const fs::path& path) { std::ofstream(path) << "weights"; },
            .keep = 2,
            .console = console};
  }

  /// Epochs of ten, whose loss is lowest at 10 steps. Returns the batches that it trained on.
  static Numbers train(const LoopOptions& start, std::int64_t max_steps,
                       const std::vector<CheckpointOptions>& savers, const Trigger& trigger) {
    Numbers seen;
    Trainer trainer(
        [&](std::int64_t batch, Context& context) {
          seen.push_back(batch);
          return std::abs(static_cast<double>(context.steps_done()) - 11);
        },
        start);
    for (const CheckpointOptions& saver : savers) {
      trainer.add(std::make_shared<CheckpointHook>(saver), {.trigger = trigger});
    }
    trainer.fit(Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, {.epochs = 3, .max_steps = max_steps});
    return seen;
  }
  void train(const LoopOptions& start, std::int64_t max_steps) {
    train(start, max_steps, {options()}, every(5));
  }

  [[nodiscard]] LoopOptions latest() const { return resume_from(latest_checkpoint(folder.path())); }
  [[nodiscard]] Names files() const {
    Names names = names_in(folder.path());
    names.erase(".stepscope");
    return names;
  }

  ScratchFolder folder;
  std::ostringstream console;
};

struct Killed : std::exception {};

/// Epochs of four. The loss is lowest in the second epoch, so that a patience of 3 ends the fifth.
struct StoppingEarly : Resuming {
  struct Result {
    std::int64_t steps_done = 0;
    std::optional<double> best{};
    std::int64_t best_steps_done = 0;

    bool operator==(const Result&) const = default;
  };

  /// The training ends, as if it were killed, at that call of its step and validation functions.
  Result fit(std::int64_t fatal_call = -1) {
    const auto loss = [&](std::int64_t /*batch*/, Context& context) {
      if (fatal_call-- == 0) {
        throw Killed();
      }
      return 0.1 + std::abs(static_cast<double>(context.steps_done()) - 7);
    };
    Trainer trainer(loss, latest());
    trainer.validate(Numbers{0}, loss, validation_trigger);
    const auto stopper = std::make_shared<EarlyStoppingHook>(
        EarlyStoppingOptions{.goal = goal, .patience = patience, .console = console});
    trainer.add(stopper, {.priority = stopper_priority});
    trainer.add(std::make_shared<CheckpointHook>(options()), {.trigger = saving_trigger});
    trainer.fit(Numbers{0, 1, 2, 3}, {.epochs = 50});
    return {.steps_done = trainer.loop().context().steps_done(),
            .best = stopper->best(),
            .best_steps_done = stopper->best_steps_done()};
  }

  MetricGoal goal;
  std::int64_t patience = 3;
  int stopper_priority = 0;
  Trigger validation_trigger;
  Trigger saving_trigger;
};

}  // namespace

TEST_CASE_METHOD(StoppingEarly, "a resumed trainer stops early where the first run would have") {
  goal.source = GENERATE(MetricSource::validation, MetricSource::training);
  stopper_priority = GENERATE(-1, 1);
  validation_trigger = GENERATE(Trigger(), every(4));
  saving_trigger = GENERATE(Trigger(), every(2));
  const Result whole = fit();
  REQUIRE(whole.steps_done == 20);
  REQUIRE(whole.best_steps_done == 8);
  CHECK(fit() == whole);  // A run that has stopped stays so.
  // In the best epoch, its validation, the next first step, and the last epoch's validation.
  for (const std::int64_t fatal_call : {7, 9, 10, 18, 24}) {
    CAPTURE(fatal_call);
    fs::remove_all(folder.path());
    CHECK_THROWS_AS(fit(fatal_call), Killed);
    CHECK(fit() == whole);
  }
}

TEST_CASE_METHOD(StoppingEarly, "a run that stopped early goes on with more patience") {
  CHECK(fit().steps_done == 20);
  patience = 5;
  CHECK(fit().steps_done == 28);
}

TEST_CASE_METHOD(StoppingEarly, "a run resumed by its step alone counts its checks afresh") {
  CHECK(fit().steps_done == 20);
  Loop loop({.first_step = 20});
  const auto& stopper = loop.add<EarlyStoppingHook>(EarlyStoppingOptions{.console = console});
  loop.add<CheckpointHook>(options());
  loop.step().end();
  CHECK_FALSE(stopper.stopped());
}

TEST_CASE_METHOD(Resuming, "a trainer resumed from its latest checkpoint does each batch once") {
  const std::int64_t stop = GENERATE(1, 10, 15, 20, 29, 30);
  const bool has_trigger = GENERATE(false, true);
  CAPTURE(stop, has_trigger);
  const Trigger trigger = has_trigger ? every(5) : Trigger();
  Numbers seen = train(latest(), stop, {options()}, trigger);
  CHECK(latest().first_step == stop);
  CHECK((latest().first_epoch * 10) + latest().first_batch.value_or(-1) == stop);
  std::ranges::copy(train(latest(), 100, {options()}, trigger), std::back_inserter(seen));
  CHECK(seen == train({}, 100, {}, trigger));
  CHECK(files().size() == 2);
  CHECK(console.str().empty());
}

TEST_CASE_METHOD(Resuming, "keep holds across resumes, and spares files that are not the hook's") {
  const bool by_step = GENERATE(false, true);
  std::ofstream(folder / "step-00000001.pt") << "the user's";
  CheckpointOptions other = options();
  other.prefix = "ema";
  train({}, 3, {options()}, every(2));
  train({}, 10, {other}, every(5));
  train({}, 10);
  train(by_step ? LoopOptions{.first_step = 10} : latest(), 20);
  train(by_step ? LoopOptions{.first_step = 20} : latest(), 30);
  CHECK(files() == Names{"ema-00000005.pt", "ema-00000010.pt", "step-00000001.pt",
                         "step-00000002.pt", "step-00000003.pt", "step-00000025.pt",
                         "step-00000030.pt"});
}

TEST_CASE_METHOD(Resuming, "the best are kept across resumes") {
  const bool by_step = GENERATE(false, true);
  const ScratchFolder elsewhere;
  CheckpointOptions best = options();
  best.output_dir = elsewhere.path();
  best.goal = MetricGoal{.source = MetricSource::training};
  for (const std::int64_t first : {0, 7, 14, 21}) {
    train(by_step ? LoopOptions{.first_step = first} : latest(), first + 7, {options(), best},
          every(3));
  }
  CHECK(names_in(elsewhere.path()) == Names{".stepscope", "step-00000009.pt", "step-00000012.pt"});
}

TEST_CASE_METHOD(Resuming, "two runs that saved at the same step are told apart, or left alone") {
  train({}, 10);
  train({}, 10);
  SECTION("by the checkpoint") {
    train(latest(), 20);
    CHECK(files() ==
          Names{"step-00000005.pt", "step-00000010.pt", "step-00000015.pt", "step-00000020.pt"});
  }
  SECTION("by the step alone") {
    train({.first_step = 10}, 20);
    CHECK(files().size() == 6);
  }
}

TEST_CASE_METHOD(Resuming, "going back to an older checkpoint spares the later ones for good") {
  train({}, 10);
  const LoopOptions older = latest();
  train(older, 15);
  train(older, 20);
  CHECK(latest_checkpoint(folder.path()).value_or(Checkpoint{}).path ==
        folder / "step-00000020.pt");
  train(latest(), 30);
  CHECK(files() == Names{"step-00000015.pt", "step-00000025.pt", "step-00000030.pt"});
}

TEST_CASE_METHOD(Resuming, "a file that the user put in a checkpoint's place stays") {
  train({}, 10);
  std::ofstream(folder / "step-00000005.pt") << "the user's own";
  train(latest(), 30);
  CHECK(files() == Names{"step-00000005.pt", "step-00000025.pt", "step-00000030.pt"});
}

TEST_CASE_METHOD(Resuming, "a hook never takes over the checkpoints of one that keeps all") {
  CheckpointOptions archive = options();
  archive.keep.reset();
  train({}, 10, {archive}, every(5));
  train(latest(), 30);
  CHECK(files().size() == 4);
}

TEST_CASE_METHOD(Resuming, "a folder with no readable index is searched by name") {
  CHECK_FALSE(latest_checkpoint(folder / "absent"));
  CHECK_FALSE(latest_checkpoint(folder.path()));
  fs::create_directory(folder / ".stepscope");
  for (const char* name :
       {"step-00000005.pt", "step-00000015.pt", "step-00000015-2.pt", "step-99.pt", "step-",
        "step-00000099.pt.bak", "step-00000099-old.pt", "model-00000007", ".stepscope/cut.json"}) {
    std::ofstream(folder / name) << "{\"format_version\": ";
  }
  const Checkpoint found = latest_checkpoint(folder.path()).value_or(Checkpoint{});
  CHECK(found.path == folder / "step-00000015-2.pt");
  CHECK_FALSE(found.epoch);
  CHECK(resume_from(latest_checkpoint(folder.path(), {.prefix = "model", .extension = ""}))
            .first_step == 7);
  CHECK(train(resume_from(found), 100, {options()}, every(5)).size() == 15);
  CHECK(files().size() == 8 + 2);
}
