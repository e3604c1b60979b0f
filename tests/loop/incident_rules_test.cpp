#include <stepscope/incident_rules.h>
#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <vector>

namespace stepscope {
namespace {

using Steps = std::vector<int>;

Steps slow_steps(const std::function<double(int)>& seconds_of) {
  StepNorm norm(3, Duration(0.04));
  Steps slow;
  for (int step = 0; step < 500; ++step) {
    if (norm.add(Duration(seconds_of(step)))) {
      slow.push_back(step);
    }
  }
  return slow;
}

TEST_CASE("a stall stands out from the norm, and warm-up, jitter and rhythm do not") {
  CHECK(slow_steps([](int step) { return step == 300 ? 0.35 : 0.1; }) == Steps{300});
  CHECK(slow_steps([](int step) { return step == 300 ? 0.25 : 0.1; }).empty());
  CHECK(slow_steps([](int step) { return step < 2 ? 9 : 0.1; }).empty());
  CHECK(slow_steps([](int step) { return step == 300 ? 0.02 : 0.001; }).empty());
  CHECK(slow_steps([](int step) { return step % 4 == 3 ? 0.5 : 0.1; }).empty());
}

TEST_CASE("a lasting slowdown becomes the norm") {
  const Steps slow = slow_steps([](int step) { return step >= 200 ? 1 : 0.1; });
  REQUIRE(!slow.empty());
  CHECK(slow.front() == 200);
  CHECK(slow.back() < 210);
}

TEST_CASE("incidents are spaced out, unless one is far worse") {
  IncidentLimit limit(Duration(60));
  CHECK(limit.admits(Duration(0), 1));
  CHECK_FALSE(limit.admits(Duration(10), 2));
  CHECK(limit.admits(Duration(20), 2.1));
  CHECK_FALSE(limit.admits(Duration(79), 1));
  CHECK(limit.admits(Duration(80), 1));
  CHECK(limit.refused() == 2);
}

}  // namespace
}  // namespace stepscope
