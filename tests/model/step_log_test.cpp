#include "model/step_log.h"
#include "support/checks.h"

namespace test {
namespace {

TEST_CASE("a step log keeps a million steps in bounded spans that lose no time") {
  stepscope::detail::StepLog log;
  for (std::int64_t step = 0; step < 1'000'000; ++step) {
    log.add(step + 5, step == 777'000 ? 9'000'000 : 1000);
  }
  const stepscope::StepHistory history = log.history();
  CHECK(history.steps == 1'000'000);
  CHECK(history.slowest_step == 777'005);
  CHECK(history.p99 == Approx(1).epsilon(0.02));
  CHECK(history.latest.size() == 64);
  CHECK(history.spans.size() <= 512);

  std::int64_t next_step = 5;
  double total_us = 0;
  for (const stepscope::StepSpan& span : history.spans) {
    REQUIRE(span.first_step == next_step);
    next_step += span.steps;
    total_us += span.mean * static_cast<double>(span.steps);
    CHECK(span.max == (span.first_step <= 777'005 && 777'005 < next_step ? 9000 : 1));
  }
  CHECK(total_us == Approx(999'999 + 9000));
}

TEST_CASE("a resumed run's steps replace those that it repeats, and a rank behind adds none") {
  const auto log_of = [](std::int64_t first, std::int64_t end, std::int64_t time_ns) {
    stepscope::detail::StepLog log;
    for (std::int64_t step = first; step < end; ++step) {
      log.add(step, time_ns);
      log.passes.add({.step = step, .time_ns = time_ns});
    }
    return log;
  };
  stepscope::detail::StepLog log = log_of(0, 12, 1000);
  log.merge(log_of(10, 40, 2000));
  log.merge(log_of(0, 30, 3000));
  const stepscope::StepHistory history = log.history();
  CHECK(history.steps == 72);
  REQUIRE(history.spans.size() == 40);
  CHECK(history.spans[9].mean == 1);
  CHECK(history.spans[10].mean == 2);
  CHECK(log.passes.items().size() == 40);
}

}  // namespace
}  // namespace test
