#include "flight/stall_rules.h"

#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <optional>
#include <vector>

namespace {

using stepscope::detail::Aside;
using stepscope::detail::Liveliness;
using stepscope::detail::StallJudge;
using stepscope::detail::StepPace;

constexpr std::int64_t kSecondNs = 1'000'000'000;

/// With a look each second, for an hour at most.
std::optional<int> seconds_to_stall(Aside aside, const Liveliness& signs,
                                    std::int64_t step_ns = kSecondNs / 100) {
  const StepPace pace = StepPace::of(std::vector<std::int64_t>(step_ns > 0 ? 20 : 0, step_ns));
  StallJudge judge;
  for (int second = 1; second <= 3600; ++second) {
    judge.add(kSecondNs, aside, step_ns > 0, signs);
    if (judge.is_stalled(pace.stall_ns())) {
      return second;
    }
  }
  return std::nullopt;
}

}  // namespace

TEST_CASE("A step far past its norm is a stall, whatever it is doing") {
  CHECK(seconds_to_stall(Aside::none, {}) == 6);
  CHECK(seconds_to_stall(Aside::none, {.has_worked = true, .has_computed = true}) == 6);
  CHECK(seconds_to_stall(Aside::none, {}, kSecondNs) == 9);
  CHECK(seconds_to_stall(Aside::none, {}, 60 * kSecondNs) == 481);
}

TEST_CASE("A slow first step does not hide a later stall") {
  CHECK(StepPace::of(std::vector{100 * kSecondNs, kSecondNs / 10}).stall_ns() == 5 * kSecondNs);
}

TEST_CASE("Work outside steps is a stall only when it makes no progress") {
  for (const Aside aside :
       {Aside::between_steps, Aside::validation, Aside::checkpoint, Aside::compilation}) {
    CHECK(seconds_to_stall(aside, {}) == 6);
    CHECK_FALSE(seconds_to_stall(aside, {.has_worked = true}));
    CHECK(seconds_to_stall(aside, {.has_computed = true}) ==
          (aside == Aside::compilation ? std::nullopt : std::optional(31)));
  }
  CHECK(seconds_to_stall(Aside::between_steps, {}, 0) == 9);
  CHECK_FALSE(seconds_to_stall(Aside::none, {.has_worked = true}, 0));
  CHECK_FALSE(seconds_to_stall(Aside::none, {.has_saved = true}));
  CHECK_FALSE(seconds_to_stall(Aside::none, {.peer_is_working = true}));
}

TEST_CASE("Ranks that spin while they wait do not excuse one another for ever") {
  StallJudge first;
  StallJudge second;
  for (int look = 0; look < 70; ++look) {
    const bool first_works = first.is_working();
    first.add(kSecondNs, Aside::between_steps, false,
              {.has_computed = true, .peer_is_working = second.is_working()});
    second.add(kSecondNs, Aside::between_steps, false,
               {.has_computed = true, .peer_is_working = first_works});
  }
  CHECK(first.is_stalled(8 * kSecondNs));
  CHECK(second.is_stalled(8 * kSecondNs));
}
