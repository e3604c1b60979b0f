#include <stepscope/core.h>
#include <catch2/generators/catch_generators_range.hpp>

#include "analysis/significance.h"
#include "support/checks.h"
#include "support/simulated_runs.h"

namespace test {
namespace {

using stepscope::Profile;

/// Every step has an add of 10 us. `extra` adds a mul on each of two threads.
Profile run_of(const Numbers& step_times, bool extra = false, std::int64_t first_step = 5) {
  MadeUpTrace trace;
  std::int64_t now = 0;
  for (const std::int64_t time : step_times) {
    if (extra) {
      trace.op("aten::mul", {now + 1, now + 4});
      trace.op("aten::mul", {now + 1, now + 5}, 2);
    }
    trace.op("aten::add", {now + 10, now + 20});
    trace.step(first_step++, {now, now + time});
    now += time;
  }
  return trace.profile();
}

TEST_CASE("Student's t matches its tables") {
  for (const auto& [degrees, critical] :
       {std::pair(1, 12.706), {2, 4.303}, {5, 2.571}, {30, 2.042}}) {
    const stepscope::detail::Estimate estimate{
        .value = critical, .standard_error = 1, .degrees_of_freedom = 1.0 * degrees};
    CHECK(estimate.margin(0.95) == Approx(critical).margin(0.001));
    CHECK(estimate.p_value() == Approx(0.05).margin(0.0002));
  }
  CHECK(stepscope::detail::sign_test(7, 8) == Approx(9.0 / 256));
}

TEST_CASE("a run against itself shows nothing") {
  const Profile run = run_of({100, 104, 97, 101});
  const auto comparison = diff(run, {run}).comparisons.at(0);
  CHECK((comparison.step_change == 0 && !comparison.significant && comparison.rows.empty()));
}

TEST_CASE("one more operator, partly on a second thread, is the only row, however long the runs") {
  const auto result = diff(run_of({100, 100, 100}), {run_of({103, 103, 103, 103, 103}, true)});
  const auto& comparison = result.comparisons.at(0);
  REQUIRE(comparison.rows.size() == 1);
  const auto& row = comparison.rows[0];
  CHECK((row.key == "aten::mul" && row.count_change == 2 && row.self_cpu_time_change == 7));
  CHECK(comparison.step_change == Approx(0.03));
  CHECK(result.slower_by_more_than(0.02));
  CHECK_FALSE(result.slower_by_more_than(0.04));
}

TEST_CASE("warm-up is left out of every run alike") {
  const Profile cold = run_of({900, 300, 100, 101, 99, 100});
  const Profile warm = run_of({101, 99, 100, 101, 99, 100});
  const auto result = diff(cold, {warm});
  CHECK((result.runs[0].warmup_steps == 2 && result.runs[1].steps == 4));
  CHECK(result.comparisons[0].step_change == 0);
  CHECK(diff(cold, {warm}, {.warmup_steps = 0}).comparisons[0].step_change == Approx(-0.625));
  CHECK(diff(run_of({100, 100, 100, 100}, false, 0), {warm}).runs[0].warmup_steps == 1);
  CHECK_THROWS_WITH(diff(cold, {warm}, {.warmup_steps = 6}),
                    ContainsSubstring("none of them after"));
}

TEST_CASE("a run that grows slower, at once or step by step, trips the gate") {
  Numbers jump(20, 1500);
  Numbers leak(20);
  for (std::size_t step = 0; step < 20; ++step) {
    jump[step] += step < 10 ? 0 : 500;
    leak[step] = 1300 + (10 * static_cast<std::int64_t>(step));
  }
  const Profile base = run_of(Numbers(20, 1000));
  CHECK(diff(base, {run_of(jump)}).slower_by_more_than(0.5));
  CHECK(diff(base, {run_of(leak)}).slower_by_more_than(0.3));
}

TEST_CASE("the empty step that torch adds after a loop is no sample") {
  MadeUpTrace trace;
  for (std::int64_t step = 1; step <= 4; ++step) {
    trace.step(step, {step * 110, (step + 1) * 110});
    trace.op("aten::add", {(step * 110) + 10, (step * 110) + 20});
  }
  trace.step(5, {550, 590});
  const auto result = diff(run_of({100, 100, 100}), {trace.profile()});
  CHECK(result.comparisons[0].step_change == Approx(0.1));
  CHECK(result.slower_by_more_than(0.05));
  CHECK_THAT(result.warnings.at(0), ContainsSubstring("last step is left out"));
  CHECK(analyze(trace.profile()).ranks[0].step_count == 5);
  CHECK(analyze(trace.profile()).ranks[0].mean_step_us.value_or(stepscope::StepParts()).total ==
        110);
}

TEST_CASE("too few steps are never significant, and it says so") {
  const auto result = diff(run_of({100, 100}), {run_of({200, 200})});
  CHECK(result.comparisons[0].step_change == 1);
  CHECK_THROWS_WITH(result.slower_by_more_than(0), ContainsSubstring("cannot judge base: too few"));
  CHECK_THAT(result.warnings.at(0), ContainsSubstring("too few steps"));
}

TEST_CASE("a run that seems slower does not pass the gate for being uneven") {
  const Profile base = run_of({100, 101, 99, 100, 100, 100});
  for (const Numbers& uneven :
       {Numbers{400, 400, 400, 90'000, 400, 400}, Numbers{100, 100, 100, 90'000, 100, 100}}) {
    CHECK_THROWS_WITH(diff(base, {run_of(uneven)}).slower_by_more_than(0.05),
                      ContainsSubstring("vary too much"));
  }
  CHECK_FALSE(diff(base, {run_of({100, 100, 100, 160, 100, 100})}).slower_by_more_than(0.05));
}

TEST_CASE("runs are ranked by step time and by cost") {
  const auto result =
      diff(run_of({3600, 3600, 3600}), {run_of({1800, 1800, 1800}), run_of({7200, 7200, 7200})},
           {.prices_per_hour = {1, 3, 0.25}, .names = {"a", "b", "c"}});
  CHECK(result.ranking == std::vector<std::string>{"b", "a", "c"});
  CHECK(result.cost_ranking == std::vector<std::string>{"c", "a", "b"});
  CHECK(result.runs[1].cost_per_million_steps == 1.5);
  CHECK_THROWS_WITH(diff(run_of({50}), {run_of({50})}, {.prices_per_hour = {1, 2, 3}}),
                    ContainsSubstring("one price"));
}

TEST_CASE("in simulation, the gate trips on at most 5% of equal pairs and catches a 10% slowdown",
          "[simulation]") {
  const Noise noise = GENERATE(from_range(kNoises));
  CAPTURE(noise.name);
  GateSimulation simulation(noise, 50);
  const GateSimulation::Rates equal = simulation.rates(0, 0, 600);
  CHECK(equal.tripped + equal.unjudged <= 0.05);
  CHECK(simulation.rates(0.1, 0.05, 200).tripped >= 0.95);
}

}  // namespace
}  // namespace test
