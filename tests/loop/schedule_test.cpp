#include <stepscope/core.h>

#include <limits>

#include "support/checks.h"

using namespace stepscope;
using namespace test;

namespace {

std::string spelled(const Schedule& schedule, std::int64_t steps = 16) {
  std::string letters;
  for (std::int64_t step = 0; step < steps; ++step) {
    letters += ".WRS"[static_cast<int>(schedule(step))];
  }
  return letters;
}

Numbers firings(const Trigger& trigger, std::int64_t last = 20) {
  Numbers counts;
  for (std::int64_t done = 1; done <= last; ++done) {
    if (trigger(done)) {
      counts.push_back(done);
    }
  }
  return counts;
}

}  // namespace

TEST_CASE("Schedules match torch's") {
  Schedule schedule{.wait = 2, .warmup = 1, .active = 2, .repeat = 2, .skip_first = 2};
  CHECK(spelled(schedule) == "....WRS..WRS....");
  schedule.skip_first_wait = true;
  CHECK(spelled(schedule) == "..WRS..WRS......");
  CHECK(spelled({.active = 1, .repeat = 3}) == "SSS.............");
  CHECK(spelled({.wait = 1, .warmup = 1, .active = 4}) == ".WRRRS.WRRRS.WRR");
  CHECK(spelled({.wait = 1, .active = std::numeric_limits<std::int64_t>::max()}, 4) == ".RRR");
}

TEST_CASE("A bad schedule or trigger names its value") {
  CHECK_THROWS_WITH(Schedule{.active = 0}(0), ContainsSubstring("active is 0; use 1 or more"));
  CHECK_THROWS_WITH(Schedule{.wait = -3}(0), ContainsSubstring("wait is -3"));
  CHECK_THROWS_WITH(Schedule{}(-1), ContainsSubstring("is -1"));
  CHECK_THROWS_WITH(every(0), ContainsSubstring("every() is 0"));
  CHECK_THROWS_WITH(once(0), ContainsSubstring("once() is 0"));
  CHECK_THROWS_WITH(doubling(-2), ContainsSubstring("doubling() is -2"));
}

TEST_CASE("Triggers test the count of steps done") {
  CHECK(firings(every(7)) == Numbers{7, 14});
  CHECK(firings(once(3)) == Numbers{3});
  CHECK(firings(after(18)) == Numbers{19, 20});
  CHECK(firings(before(3)) == Numbers{1, 2});
  CHECK(firings(doubling()) == Numbers{1, 2, 4, 8, 16});
  CHECK(firings(doubling(4)) == Numbers{1, 2, 4, 8, 12, 16, 20});
  CHECK(firings(doubling(6)) == Numbers{1, 2, 4, 6, 12, 18});
}

TEST_CASE("Triggers combine, with each other and with predicates") {
  CHECK(firings(every(5) && after(5) && !once(15)) == Numbers{10, 20});
  CHECK(firings(once(1) || [](std::int64_t done) { return done == 9; }) == Numbers{1, 9});
}
