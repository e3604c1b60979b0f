#include <array>
#include <random>

#include "capture/budget/overhead_budget.h"
#include "support/checks.h"

namespace test {
namespace {

using stepscope::detail::OverheadBudget;

struct Job {
  double budget = 0.01;
  std::int64_t step_ns = 2'000'000;
  double noise = 0;
  std::int64_t ns_per_range = 1000;  ///< The budget is told only that it is at least 400.
  std::int64_t writing_ns = 0;
  std::int64_t every_fourth_times = 1;
};

struct Outcome {
  double added_share = 0;
  std::int64_t recorded = 0;
  std::array<double, 4> recorded_by_beat{};
};

Outcome simulate(const Job& job, std::int64_t steps = 100'000) {
  OverheadBudget budget(job.budget, 400, 1);
  std::mt19937 random(static_cast<unsigned>(steps));
  std::uniform_real_distribution<double> jitter(-1, 1);
  OverheadBudget::Costs costs;
  Outcome outcome;
  double own_ns = 0;
  double added_ns = 0;
  for (std::int64_t step = 0; step < steps; ++step) {
    const bool recorded = budget.picks(step);
    const std::int64_t size = step % 4 == 3 ? job.every_fourth_times : 1;
    const auto time_ns = static_cast<std::int64_t>(static_cast<double>(size * job.step_ns) *
                                                   (1 + (job.noise * jitter(random))));
    const std::int64_t ranges = recorded ? 1000 * size : 0;
    costs.recording_ns += recorded ? job.writing_ns : 0;
    budget.add(
        {.time_ns = time_ns + (ranges * job.ns_per_range), .ranges = ranges, .recorded = recorded},
        costs);
    own_ns += static_cast<double>(time_ns);
    added_ns += static_cast<double>(ranges * job.ns_per_range);
    outcome.recorded += recorded ? 1 : 0;
    outcome.recorded_by_beat.at(static_cast<std::size_t>(step % 4)) += recorded ? 1 : 0;
  }
  outcome.added_share = (added_ns + static_cast<double>(costs.recording_ns)) / own_ns;
  return outcome;
}

TEST_CASE("a budget spends most of its share and no more, whatever recording turns out to cost") {
  for (const Job& job : {Job{}, Job{.budget = 0.05}, Job{.noise = 0.2}, Job{.ns_per_range = 4000},
                         Job{.writing_ns = 5'000'000}, Job{.every_fourth_times = 5}}) {
    const double share = simulate(job).added_share;
    CHECK(share <= job.budget);
    CHECK(share > job.budget / 2);
  }
}

TEST_CASE("a budget picks periodic work as often as any other") {
  const Outcome outcome = simulate({.every_fourth_times = 5}, 400'000);
  for (const double recorded : outcome.recorded_by_beat) {
    CHECK(recorded == Approx(static_cast<double>(outcome.recorded) / 4).epsilon(0.1));
  }
}

TEST_CASE("a budget records every step that it can surely afford, and one in a short run") {
  CHECK(simulate({.step_ns = 5'000'000'000}, 1000).recorded > 990);
  CHECK(simulate({}, 10).recorded == 1);
}

}  // namespace
}  // namespace test
