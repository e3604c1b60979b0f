#include <chrono>
#include <ranges>
#include <stdexcept>
#include <thread>

#include "support/journal.h"
#include "support/profiling.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

namespace {

struct Fixture {
  ScratchFolder folder;
  ProfilingOptions options{.output_dir = folder.path(), .worker_name = "w"};

  [[nodiscard]] Names traces() const { return names_in(folder / "traces"); }
  [[nodiscard]] Json trace(int step) const {
    return read_json(folder / ("traces/w." + std::to_string(step) + ".pt.trace.json"));
  }
};

void run_epoch(Loop& loop, int steps) {
  for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(steps))) {
    run_adds(1);
  }
}

}  // namespace

TEST_CASE_METHOD(Fixture, "Each step of a real loader gets a trace, and its workers are counted") {
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  for (int epoch = 0; epoch < 2; ++epoch) {
    run_loader_epoch(loop, 20, 2, [&] {
      const auto phase = loop.phase("forward");
      run_adds(3);
    });
  }
  loop.finish();
  CHECK(calls(hook.key_averages(), "aten::stack") == 80);
  CHECK(calls(hook.key_averages(), "ProfilerStep*") == 40);
  CHECK(calls(hook.key_averages(), "forward") == 0);
  CHECK(hook.key_averages().warnings().empty());
  REQUIRE(traces().size() == 40);
  std::size_t stacks = 0;
  for (int step = 0; step < 40; ++step) {
    const Json file = trace(step);
    CHECK(slices_nest(file));
    CHECK(slices_named(file, "aten::add").size() == 3);
    for (const std::string& name :
         Names{"data", "forward", "ProfilerStep#" + std::to_string(step)}) {
      CHECK(slices_named(file, name).size() == 1);
    }
    stacks += slices_named(file, "aten::stack").size();
  }
  CHECK(stacks == 80);
}

TEST_CASE_METHOD(Fixture, "A schedule counts from the first step, and files take the loop's") {
  options.schedule = Schedule{.wait = 1, .active = 2};
  options.engine = EACH_ENGINE();
  options.trace_per = GENERATE(TracePer::step, TracePer::cycle, TracePer::none);
  Numbers announced;
  options.on_trace_ready = [&](Profiler& ready) { announced.push_back(ready.step_num()); };
  Loop loop({.first_step = 100});
  loop.add<ProfilingHook>(options);
  run_epoch(loop, 2);
  run_epoch(loop, 3);
  loop.finish();
  CHECK(announced == Numbers{103, 105});
  if (options.trace_per == TracePer::none) {
    CHECK(names_in(folder.path()) == Names{"w.summary.json"});
  } else if (options.trace_per == TracePer::cycle) {
    CHECK(traces() == Names{"w.102.pt.trace.json", "w.104.pt.trace.json"});
    CHECK(slices_named(trace(102), "ProfilerStep#101").size() == 1);
  } else {
    CHECK(traces() == Names{"w.101.pt.trace.json", "w.102.pt.trace.json", "w.104.pt.trace.json"});
  }
}

TEST_CASE_METHOD(Fixture, "An empty fetch leaves no step, row or file, even if it ran operators") {
  const int steps = GENERATE(0, 2);
  options.schedule = Schedule{.wait = steps};
  options.engine = EACH_ENGINE();
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  auto no_length = std::views::iota(0) | std::views::take_while([steps](int index) {
                     run_muls(1);
                     return index < steps;
                   });
  for ([[maybe_unused]] auto& batch : loop.epoch(no_length)) {
    run_adds(1);
  }
  loop.finish();
  CHECK(hook.key_averages().empty());
  CHECK_THAT(hook.key_averages().table(), ContainsSubstring("nothing was recorded, because"));
  CHECK(traces().empty());
}

TEST_CASE_METHOD(Fixture, "Validation is in traces, and in tables only on request") {
  options.engine = EACH_ENGINE();
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  const auto validate = [&](int batches) {
    for ([[maybe_unused]] auto& batch : loop.validation(Numbers(batches))) {
      run_muls(1);
    }
  };
  validate(1);
  {
    const auto step = loop.step();
    validate(2);
  }
  run_muls(100);  // In no step and no pass.
  run_epoch(loop, 1);
  validate(4);
  loop.finish();
  CHECK(calls(hook.key_averages(), "aten::mul") == 0);
  CHECK(calls(hook.key_averages({.include_validation = true}), "aten::mul") == 7);
  CHECK(hook.recorded_steps() == 2);
  CHECK(traces().size() == 2);
  CHECK(slices_named(trace(0), "validation").size() == 2);
  CHECK(slices_named(trace(1), "aten::mul").size() == 4);
  CHECK(slices_named(trace(1), "aten::add").size() == 1);
}

TEST_CASE_METHOD(Fixture, "The files that trace_files() lists hold every pass so far") {
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  run_epoch(loop, 1);
  for (int pass = 0; pass < 3; ++pass) {
    for ([[maybe_unused]] auto& batch : loop.validation(Numbers(1))) {
      run_muls(1);
    }
  }
  CHECK(slices_named(read_json(hook.trace_files().at(0)), "aten::mul").size() == 3);
}

TEST_CASE_METHOD(Fixture,
                 "A slow hook, first or last, is drawn in the step but not charged to it") {
  std::string journal;
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  loop.add(std::make_shared<JournalHook>(journal, "Slow"), {.priority = GENERATE(-1, 1)})
      .actions[GENERATE("step(", ")step")] = [](Context&) { std::this_thread::sleep_for(50ms); };
  run_epoch(loop, 1);
  loop.finish();
  double in_hook = 0;
  for (const Json& slice : slices_named(trace(0), "hook: Slow")) {
    in_hook += slice["dur"].get<double>();
  }
  const double wall = slices_named(trace(0), "ProfilerStep#0").at(0)["dur"];
  CHECK(in_hook >= 49'990);
  CHECK(only_row(hook.key_averages(), "ProfilerStep*").cpu_time_total == Approx(wall - in_hook));
}

TEST_CASE_METHOD(Fixture, "A pass that a hook runs at the end of an epoch is recorded") {
  options.engine = EACH_ENGINE();
  std::string journal;
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  loop.add<JournalHook>(journal).actions[")epoch"] = [&](Context&) {
    const auto pass = loop.validation();
    run_muls(3);
  };
  run_epoch(loop, 2);
  loop.finish();
  CHECK(calls(hook.key_averages({.include_validation = true}), "aten::mul") == 3);
  CHECK(slices_named(trace(1), "aten::mul").size() == 3);
}

TEST_CASE_METHOD(Fixture, "A trigger picks the steps to profile") {
  Loop loop;
  const auto& hook = loop.add(std::make_shared<ProfilingHook>(options), {.trigger = every(3)});
  for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(7))) {
    std::thread([] { run_adds(1); }).join();
    const auto pass = loop.validation();
    run_muls(1);
  }
  loop.finish();
  CHECK(traces() == Names{"w.2.pt.trace.json", "w.5.pt.trace.json"});
  CHECK(calls(hook.key_averages(), "aten::add") == 2);
  CHECK(calls(hook.key_averages({.include_validation = true}), "aten::mul") == 2);
}

TEST_CASE_METHOD(Fixture, "An exception or break in a step closes its ranges and saves the steps") {
  options.engine = EACH_ENGINE();
  const bool throws = GENERATE(false, true);
  std::string caught;
  try {
    Loop loop;
    loop.add<ProfilingHook>(options);
    for (const int batch : loop.epoch(std::views::iota(0, 9))) {
      const auto phase = loop.phase("forward");
      const Scope scope("model");
      if (batch == 1 && throws) {
        throw std::range_error("diverged");
      }
      if (batch == 1) {
        break;
      }
    }
  } catch (const std::range_error& error) {
    caught = error.what();
  }
  CHECK(caught == (throws ? "diverged" : ""));
  CHECK(traces().size() == 2);
  CHECK(slices_named(trace(1), "model").size() == 1);
  CHECK(trace(1)["stepscope"]["losses"]["cut_ranges"] == 0);
}

TEST_CASE_METHOD(Fixture,
                 "An unusable folder leaves training and tables whole, and fails finish()") {
  std::ofstream(folder / "file") << "not a folder";
  options.output_dir = folder / "file" / "profile";
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  run_epoch(loop, 3);
  CHECK_THROWS_WITH(loop.finish(), ContainsSubstring("file/profile: Not a directory"));
  CHECK(calls(hook.key_averages(), "aten::add") == 3);
  CHECK_THAT(hook.key_averages().table(),
             ContainsSubstring("3 traces not written") && ContainsSubstring("Not a directory"));
}

TEST_CASE_METHOD(Fixture, "Trainer drives the hook, with a rank and gzip") {
  options.rank = 3;
  options.gzip = true;
  Trainer trainer([](auto&) { run_adds(1); });
  const auto& hook = trainer.add<ProfilingHook>(options);
  trainer.fit(Numbers(2));
  CHECK(traces() == Names{"w.0.pt.trace.json.gz", "w.1.pt.trace.json.gz"});
  CHECK(hook.trace_files().size() == 2);
  CHECK(read_json(folder / "w.summary.json")["rank"] == 3);
}

TEST_CASE("A second hook is refused, and the first keeps working") {
  Loop loop;
  const auto& first = loop.add<ProfilingHook>();
  loop.add<ProfilingHook>();
  CHECK_THROWS_WITH(loop.step(), ContainsSubstring("already running"));
  run_epoch(loop, 2);
  loop.finish();
  CHECK(calls(first.key_averages(), "aten::add") == 2);
}

TEST_CASE_METHOD(Fixture, "Counts and FLOPs give throughput, live and in other hooks' metrics") {
  options.with_mfu = true;
  options.peak.flops_per_second = 1e6;
  Loop loop;
  const auto& hook = loop.add<ProfilingHook>(options);
  for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(5))) {
    run_adds(3);
    loop.count("tokens", 64);
  }
  const std::map<std::string, double> metrics = loop.context().metrics();
  CHECK(metrics.at("stepscope/tokens_per_second") * metrics.at("stepscope/step_seconds") ==
        Approx(64));
  loop.finish();
  const RankAnalysis rank = analyze(hook.profile()).ranks.front();
  const Throughput throughput = rank.throughput.value_or(Throughput());
  const double steps_per_second = throughput.per_second.at("steps");
  CHECK(throughput.per_second.at("tokens") == Approx(64 * steps_per_second));
  const double step_flops = rank.work.value_or(WorkAnalysis()).flops / 5;
  CHECK(step_flops > 0);
  CHECK(throughput.mfu.value_or(0) == Approx(step_flops * steps_per_second / 1e6));
}
