#include <ranges>

#include "support/profiling.h"
#include "support/trace_files.h"

namespace test {
namespace {

using namespace stepscope;

TEST_CASE("under a budget every step is timed, some are recorded, and the output says which") {
  const ScratchFolder folder;
  Loop loop;
  auto& hook = loop.add<ProfilingHook>(ProfilingOptions{.output_dir = folder.path(),
                                                        .overhead_budget = 0.02,
                                                        .engine = EACH_ENGINE(),
                                                        .worker_name = "w"});
  for ([[maybe_unused]] const int step : loop.epoch(std::views::iota(0, 600))) {
    run_adds(100);
    const auto pass = loop.validation();
    run_muls(1);
  }
  loop.finish();

  const std::int64_t recorded = hook.recorded_steps();
  CHECK(recorded >= 1);
  CHECK(recorded < 600);
  CHECK(std::ssize(hook.trace_files()) == recorded);
  for (const Profile& profile : {hook.profile(), load(folder / "w.summary.json")}) {
    const KeyAverages rows = profile.key_averages({.include_validation = true});
    CHECK(calls(rows, "aten::add") == 100 * recorded);
    CHECK(calls(rows, "aten::mul") == 0);
    CHECK(profile.step_history().steps == 600);
    CHECK(profile.measured_overhead() > 0);
    CHECK_THAT(rows.table(), ContainsSubstring(std::to_string(recorded) + " of 600") &&
                                 ContainsSubstring("under a budget of 2"));
  }
}

TEST_CASE("a budget refuses a schedule beside it, and what is no fraction") {
  CHECK_THROWS_WITH(Profiler({.schedule = Schedule{.active = 1}, .overhead_budget = 0.01}),
                    ContainsSubstring("keep only one"));
  CHECK_THROWS_WITH(Profiler({.overhead_budget = 5}), ContainsSubstring("0.01 for 1%"));
}

}  // namespace
}  // namespace test
