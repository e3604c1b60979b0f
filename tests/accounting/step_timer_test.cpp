#include "accounting/step_timer.h"
#include "support/checks.h"

namespace test {
namespace {

using stepscope::detail::StepTimer;
using stepscope::detail::WallSplit;

constexpr std::int64_t kMillisecond = 1'000'000;

/// A timer on a clock of milliseconds that only the test moves.
struct ClockedTimer {
  void pass(std::int64_t milliseconds) { now_ns += milliseconds * kMillisecond; }
  void step(std::int64_t milliseconds, const std::function<void()>& inside = {}) {
    timer.begin_step(now_ns);
    pass(milliseconds);
    if (inside) {
      inside();
    }
    timer.end_step(steps++, now_ns);
  }
  void compile(std::int64_t milliseconds) {
    timer.begin_compilation(now_ns);
    timer.begin_compilation(now_ns);
    pass(milliseconds);
    timer.end_compilation(now_ns);
    timer.end_compilation(now_ns);
  }
  void save(std::int64_t milliseconds) {
    timer.begin_checkpoint(now_ns);
    pass(milliseconds);
    timer.end_checkpoint(now_ns);
  }
  void validate(std::int64_t milliseconds, const std::function<void()>& inside = {}) {
    timer.begin_validation(now_ns);
    pass(milliseconds);
    if (inside) {
      inside();
    }
    timer.end_validation(steps, now_ns);
  }
  [[nodiscard]] WallSplit split() const { return timer.wall_split(now_ns); }

  std::int64_t now_ns = 0;
  std::int64_t steps = 0;
  StepTimer timer{0};
};

TEST_CASE("each instant of a run is in one part of its wall time") {
  ClockedTimer run;
  run.pass(300);
  run.compile(1000);
  run.validate(70, [&] { run.compile(200); });
  run.step(10, [&] { run.compile(5000); });
  for (int step = 1; step < 30; ++step) {
    run.step(10);
  }
  run.step(10, [&] { run.validate(80, [&] { run.save(400); }); });
  run.step(10, [&] {
    const std::int64_t start_ns = run.now_ns;
    run.save(90);
    run.pass(10);
    run.timer.add_hook_checkpoint({.start_ns = start_ns + 1, .end_ns = run.now_ns + 1});
  });
  run.pass(7);
  run.step(2010);
  run.timer.end_run(run.now_ns);
  const std::int64_t end_ns = run.now_ns;
  run.pass(999);

  const WallSplit split = run.split();
  CHECK(split.total_ns == end_ns);
  CHECK(split.setup_ns == 300 * kMillisecond);
  CHECK(split.compiling_ns == 6200 * kMillisecond);
  CHECK(split.compiling_in_steps_ns == 5000 * kMillisecond);
  CHECK(split.validation_ns == 150 * kMillisecond);
  CHECK(split.checkpoints_ns == 500 * kMillisecond);
  CHECK(split.stalls_ns == 2000 * kMillisecond);
  CHECK(split.training_ns == 330 * kMillisecond);
}

TEST_CASE("set-up keeps its own time after any number of passes") {
  ClockedTimer run;
  for (int pass = 0; pass < 2000; ++pass) {
    run.pass(1);
    run.validate(2);
  }
  run.step(10);
  CHECK(run.split().setup_ns == 2000 * kMillisecond);
  CHECK(run.split().validation_ns == 4000 * kMillisecond);
}

TEST_CASE("counts are of ended steps, under a bounded number of names") {
  ClockedTimer run;
  run.step(1, [&] { run.timer.count("tokens", 5); });
  run.timer.count("tokens", 7);
  CHECK(run.timer.log().counts.sums().at("tokens") == 5);
  for (int name = 0; name < 100; ++name) {
    run.step(1, [&] { run.timer.count(std::to_string(name), 1); });
  }
  CHECK(run.timer.log().counts.sums().at("tokens") == 12);
  CHECK(run.timer.log().counts.sums().size() == 64);
  CHECK(run.timer.has_dropped_counts());
}

TEST_CASE("a long run's loss is at most 512 means that lose none") {
  stepscope::detail::LossCurve curve;
  for (int step = 0; step < 100'000; ++step) {
    curve.add({.first_step = step, .mean = static_cast<double>(step)});
  }
  REQUIRE(curve.points().size() <= 512);
  std::int64_t next = 0;
  for (const auto& point : curve.points()) {
    CHECK(point.first_step == next);
    next += point.losses;
    CHECK(point.mean == Approx(static_cast<double>(point.first_step + next - 1) / 2));
  }
  CHECK(next == 100'000);
}

}  // namespace
}  // namespace test
