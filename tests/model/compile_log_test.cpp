#include "model/compile_log.h"

#include <string>

#include "support/checks.h"

namespace test {
namespace {

using stepscope::detail::CompileLog;
using stepscope::detail::CompilingStep;
using stepscope::detail::GraphBreak;
using stepscope::detail::Recompile;

TEST_CASE("a full compile log keeps a function's count and time, and that it hit the limit") {
  CompileLog log;
  log.add(Recompile{.compile_id = "0/8", .hit_limit = true});
  for (int version = 1; version <= 1000; ++version) {
    log.add(Recompile{.compile_id = "1/" + std::to_string(version), .time_ns = 3});
  }
  std::int64_t count = 0;
  std::int64_t time_ns = 0;
  for (const Recompile& recompile : log.recompiles) {
    count += recompile.count;
    time_ns += recompile.time_ns;
  }
  CHECK(count == 1001);
  CHECK(time_ns == 3000);
  for (int function = 2; function < 1000; ++function) {
    log.add(Recompile{.compile_id = std::to_string(function) + "/1"});
  }
  CHECK(log.recompiles.size() == CompileLog::kMostRecompiles);
  CHECK(log.recompiles.front().hit_limit);
}

TEST_CASE("graph breaks and compiling steps are joined, and bounded") {
  CompileLog log;
  for (int index = 0; index < 1000; ++index) {
    log.add(
        GraphBreak{.reason = std::to_string(index / 100), .compile_ids = {std::to_string(index)}});
    log.add(CompilingStep{.step = index, .time_ns = 5});
  }
  REQUIRE(log.breaks.size() == 10);
  CHECK(log.breaks.back().compile_ids.size() == CompileLog::kMostIdsOfABreak);
  CHECK(log.steps.size() == CompileLog::kMostSteps);
  for (int index = 0; index < 1000; ++index) {
    log.add(GraphBreak{.reason = "other " + std::to_string(index), .compile_ids = {"7/0"}});
  }
  CHECK(log.breaks.size() == CompileLog::kMostBreaks);
  log.forget_breaks_of("7/0");
  CHECK(log.breaks.empty());
  log.merge({.steps = {{.step = 3, .time_ns = 9}, {.step = 4, .time_ns = 1}}});
  CHECK(log.time_in_step_ns(3) == 9);
  CHECK(log.time_in_step_ns(4) == 5);
}

}  // namespace
}  // namespace test
