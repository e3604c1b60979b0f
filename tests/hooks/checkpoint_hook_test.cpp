#include <fstream>
#include <stdexcept>

#include "support/checks.h"
#include "support/timed_loop.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

namespace {

struct Saving {
  CheckpointOptions options(std::optional<std::int64_t> keep) {
    return {.output_dir = folder.path(),
            .save = [this](const fs::path& path) { save(path); },
            .keep = keep,
            .console = run.console};
  }
  [[nodiscard]] Names files() const {
    Names names = names_in(folder.path());
    names.erase(".stepscope");
    return names;
  }

  ScratchFolder folder;
  int saves = 0;
  std::function<void(const fs::path&)> save = [this](const fs::path& path) {
    std::ofstream(path) << ++saves;
  };
  TimedLoop run;
};

}  // namespace

TEST_CASE_METHOD(Saving, "checkpoints follow epochs and the run's end, and the last are kept") {
  const auto& hook = run.loop.add<CheckpointHook>(options(2));
  run.epoch({1, 1});
  run.epoch({1, 1});
  run.epoch({});
  run.step();
  run.loop.finish();
  CHECK(files() == Names{"step-00000004.pt", "step-00000005.pt"});
  CHECK(hook.checkpoints().at(0).steps_done == 5);
  CHECK(read_file(hook.checkpoints().at(0).path) == "3");
}

TEST_CASE_METHOD(Saving, "a trigger takes the epochs' place, and nothing is saved twice") {
  run.loop.add(std::make_shared<CheckpointHook>(options(std::nullopt)), {.trigger = every(2)});
  run.epoch({1, 1, 1});
  run.epoch({1});
  run.loop.finish();
  CHECK(files() == Names{"step-00000002.pt", "step-00000004.pt"});
}

TEST_CASE_METHOD(Saving, "with a goal the best are kept, and the others are never written") {
  CheckpointOptions best = options(2);
  best.goal = MetricGoal{.metric = "accuracy", .better = Better::higher};
  const auto& hook = run.loop.add<CheckpointHook>(best);
  for (const double accuracy : {kNan, 0.5, 0.9, 0.4, 0.7, 0.7}) {
    run.epoch({1});
    run.validate({{"accuracy", accuracy}});
  }
  run.loop.finish();
  CHECK(files() == Names{"step-00000003.pt", "step-00000005.pt"});
  CHECK(hook.checkpoints().at(0).value == 0.9);
  CHECK(saves == 3);
}

TEST_CASE_METHOD(Saving, "a save that fails throws, and keeps the previous checkpoint") {
  const auto& hook = run.loop.add<CheckpointHook>(options(1));
  run.epoch({1});
  std::string cause;
  SECTION("half written") {
    cause = "disk full";
    save = [](const fs::path& path) {
      std::ofstream(path) << "ha";
      throw std::runtime_error("disk full");
    };
  }
  SECTION("nothing written") {
    cause = "nothing was written";
    save = [](const fs::path& path) { std::ofstream(path).close(); };
  }
  SECTION("a second file that would be lost") {
    cause = "make that path a folder";
    save = [](const fs::path& path) {
      std::ofstream(path) << "model";
      std::ofstream(path.string() + ".optimizer") << "optimizer";
    };
  }
  CHECK_THROWS_WITH(run.epoch({1}), ContainsSubstring(cause));
  run.loop.finish();
  CHECK(files() == Names{"step-00000001.pt"});
  CHECK(read_file(hook.checkpoints().at(0).path) == "1");
}

TEST_CASE_METHOD(Saving, "a folder that cannot be made throws before the first step") {
  std::ofstream(folder / "file") << "in the way";
  CheckpointOptions blocked = options(1);
  blocked.output_dir = folder / "file" / "checkpoints";
  run.loop.add<CheckpointHook>(blocked);
  CHECK_THROWS_WITH(run.epoch({1}), ContainsSubstring("file/checkpoints: Not a directory"));
  CHECK(run.loop.context().step() == 0);
}

TEST_CASE_METHOD(Saving, "a checkpoint can be a folder, and an earlier run's are left alone") {
  std::ofstream(folder / "model-00000002") << "earlier";
  CheckpointOptions folders = options(1);
  folders.prefix = "model";
  folders.extension = "";
  save = [](const fs::path& path) {
    fs::create_directory(path);
    std::ofstream(path / "weights") << "whole";
  };
  run.loop.add<CheckpointHook>(folders);
  run.epoch({1});
  run.epoch({1});
  CHECK(files() == Names{"model-00000002", "model-00000002-2"});
  CHECK(read_file(folder / "model-00000002") == "earlier");
  CHECK(read_file(folder / "model-00000002-2" / "weights") == "whole");
}

TEST_CASE_METHOD(Saving, "a broken model never takes a good checkpoint's place") {
  run.loop.add(std::make_shared<CheckpointHook>(options(1)), {.trigger = every(2)});
  run.epoch({1, 1});
  SECTION("NaN in a step that saves, and no loss after it") {
    run.epoch({1, kNan});
    run.step();
    run.step();
    CHECK(run.console.str() ==
          "stepscope: CheckpointHook saves nothing while \"loss\" is not finite\n");
  }
  SECTION("NaN in the last step, which the trigger hides") {
    run.epoch({kNan});
  }
  SECTION("an exception in the middle of a step") {
    run.step();
    CHECK_THROWS([&] {
      const auto step = run.loop.step();
      throw std::runtime_error("half updated");
    }());
  }
  run.loop.finish();
  CHECK(files() == Names{"step-00000002.pt"});
}

TEST_CASE_METHOD(Saving, "any other metric's NaN keeps the last sound checkpoint, beyond keep") {
  run.loop.add(std::make_shared<CheckpointHook>(options(1)), {.trigger = every(1)});
  for (const double norm : {1.0, 1.0, kNan, kNan}) {
    run.step({{"loss", 1}, {"gradient", norm}});
  }
  CHECK(files() == Names{"step-00000002.pt", "step-00000004.pt"});
  run.step({{"gradient", 1}});
  CHECK(files() == Names{"step-00000005.pt"});
}

TEST_CASE_METHOD(Saving, "an exception that the step handles cancels no checkpoint") {
  CheckpointOptions periodic = options(1);
  periodic.save_at_end = false;
  periodic.require_finite = {"los"};
  run.loop.add(std::make_shared<CheckpointHook>(periodic), {.trigger = once(1)});
  for ([[maybe_unused]] const int batch : run.loop.epoch(std::vector{1, 2})) {
    CHECK_THROWS([&] {
      const auto phase = run.loop.phase("plot");
      throw std::runtime_error("no display");
    }());
  }
  run.loop.finish();
  CHECK(files() == Names{"step-00000001.pt"});
  CHECK(run.console.str() == "stepscope: CheckpointHook has not seen \"los\" of require_finite\n");
}

TEST_CASE_METHOD(Saving, "a framework that trains on after a stop request still gets checkpoints") {
  run.loop.add<CheckpointHook>(options(1));
  LoopDriver driver(run.loop);
  run.loop.context().request_stop();
  driver.begin_epoch();
  driver.begin_step();
  driver.end_epoch();
  CHECK(files() == Names{"step-00000001.pt"});
}

TEST_CASE_METHOD(Saving, "a step that may not have finished is never saved") {
  run.loop.add<CheckpointHook>(options(1));
  run.epoch({1, 1});
  const std::vector batches{1, 2, 3};
  const auto fail_in = [](auto& epoch) {
    for ([[maybe_unused]] const int batch : epoch) {
      throw std::runtime_error("half updated");
    }
  };
  SECTION("a range that outlives the exception") {
    auto epoch = run.loop.epoch(batches);
    CHECK_THROWS(fail_in(epoch));
  }
  SECTION("an iterator that outlives it, until the run ends") {
    auto epoch = run.loop.epoch(batches);
    const auto position = epoch.begin();
    run.loop.finish();
  }
  SECTION("a pass after the exception was caught") {
    CHECK_THROWS([&] {
      auto epoch = run.loop.epoch(batches);
      fail_in(epoch);
    }());
    run.validate({{"loss", 1}});
  }
  SECTION("a break after an exception that left a phase") {
    for ([[maybe_unused]] const int batch : run.loop.epoch(batches)) {
      CHECK_THROWS([&] {
        const auto phase = run.loop.phase("optimizer");
        throw std::runtime_error("half updated");
      }());
      break;
    }
  }
  SECTION("a guard that is ended in a catch block") {
    auto step = run.loop.step();
    try {
      throw std::runtime_error("half updated");
    } catch (const std::runtime_error&) {
      step.end();
    }
  }
  SECTION("a driver that is dropped in a step") {
    LoopDriver driver(run.loop);
    driver.begin_epoch();
    driver.begin_step();
  }
  run.loop.finish();
  CHECK(files() == Names{"step-00000002.pt"});
  CHECK(run.console.str() ==
        "stepscope: CheckpointHook does not save after step 2, which may not have finished\n");
}

TEST_CASE_METHOD(Saving, "a break is saved, but deletes no checkpoint of a completed step") {
  const auto& hook = run.loop.add<CheckpointHook>(options(1));
  run.epoch({1, 1});
  for (int epoch = 0; epoch < 3; ++epoch) {
    for ([[maybe_unused]] const int batch : run.loop.epoch(std::vector{1, 2})) {
      break;
    }
  }
  CHECK(files() == Names{"step-00000002.pt", "step-00000005.pt"});
  CHECK(hook.checkpoints().at(0).after_break);
  run.epoch({1});
  CHECK(files() == Names{"step-00000006.pt"});
}

TEST_CASE_METHOD(Saving, "half-updated weights that validate well do not replace the best") {
  CheckpointOptions best = options(1);
  best.goal = MetricGoal{};
  run.loop.add<CheckpointHook>(best);
  run.step();
  run.validate({{"loss", 2}});
  CHECK_THROWS([&] {
    const auto step = run.loop.step();
    throw std::runtime_error("half updated");
  }());
  run.validate({{"loss", 1}});
  CHECK(files() == Names{"step-00000001.pt"});
}
