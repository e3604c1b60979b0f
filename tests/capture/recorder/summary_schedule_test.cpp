#include <catch2/generators/catch_generators.hpp>

#include "capture/session/summary_schedule.h"
#include "support/checks.h"

namespace {

using stepscope::detail::Progress;
using stepscope::detail::SummarySchedule;

constexpr std::int64_t kMs = 1'000'000;

TEST_CASE("Steady steps of any length are saved at their ends, within a second and a half") {
  const std::int64_t step_ms = GENERATE(1, 90, 700, 1200);
  const std::int64_t copying_ms = GENERATE(0, 50);
  SummarySchedule schedule(GENERATE(false, true));
  schedule.note_taken(0, 0, {});
  std::int64_t saved_ms = 0;
  int summaries = 0;
  for (std::int64_t steps = 1; steps * step_ms < 60'000; ++steps) {
    const std::int64_t now_ms = steps * step_ms;
    REQUIRE(now_ms - saved_ms <= 1500);
    if (schedule.is_due(now_ms * kMs, step_ms * kMs, steps)) {
      schedule.note_taken(now_ms * kMs, copying_ms * kMs,
                          {.steps = steps, .recorded_steps = steps});
      saved_ms = now_ms;
      ++summaries;
    }
  }
  CHECK(summaries <= 100);
}

TEST_CASE("A summary is overdue only if the run has moved on since") {
  SummarySchedule schedule(true);
  const Progress saved{.steps = 200, .recorded_steps = 2};
  schedule.note_taken(0, 0, saved);
  CHECK_FALSE(schedule.is_overdue(60'000 * kMs, saved));
  CHECK_FALSE(schedule.is_overdue(1000 * kMs, {.steps = 219, .recorded_steps = 2}));
  CHECK(schedule.is_overdue(1500 * kMs, {.steps = 219, .recorded_steps = 2}));
}

}  // namespace
