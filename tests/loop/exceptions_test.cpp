#include <stepscope/core.h>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "support/checks.h"
#include "support/journal.h"

using namespace stepscope;
using namespace test;

namespace {

void fail(Context& /*context*/) {
  throw std::runtime_error("from the hook");
}

}  // namespace

TEST_CASE("The user's exception passes unchanged, and every begin gets its end") {
  struct Mine {};
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal).actions["exception"] = [&](Context& context) {
    journal += "in " + context.phase() + " ";
  };
  const auto train = [&] {
    for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(3))) {
      const auto phase = loop.phase("forward");
      throw Mine{};
    }
  };
  const std::string epoch =
      "epoch( fetch( )fetch step( phase( exception in forward )phase )step )epoch ";
  CHECK_THROWS_AS(train(), Mine);
  CHECK_THROWS_AS(train(), Mine);
  CHECK(journal == "run( " + epoch + epoch);
}

TEST_CASE("An exception between steps reaches hooks if it destroys the loop") {
  std::string journal;
  const auto train = [&] {
    Loop loop;
    loop.add<JournalHook>(journal);
    loop.step().end();
    throw std::runtime_error("between steps");
  };
  CHECK_THROWS(train());
  CHECK(journal == "run( step( )step exception )run ");
}

TEST_CASE("A loader's exception reaches hooks, and makes no step") {
  std::string journal;
  std::exception_ptr seen;
  Loop loop;
  loop.add<JournalHook>(journal).actions["exception"] = [&](Context& context) {
    seen = context.exception();
  };
  auto broken = std::views::iota(0, 3) |
                std::views::transform([](int) -> int { throw std::runtime_error("bad file"); });
  CHECK_THROWS_WITH(loop.epoch(broken).begin(), "bad file");
  REQUIRE(seen);
  CHECK_THROWS_WITH(std::rethrow_exception(seen), "bad file");
  CHECK(journal == "run( epoch( fetch( exception )fetch )epoch ");
  CHECK(loop.context().step() == 0);
}

TEST_CASE("A hook's exception from a destructor comes out of the next call, once") {
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal).actions[")step"] = fail;
  CHECK_NOTHROW(loop.step());
  CHECK_THROWS_WITH(loop.log("loss", 1), "from the hook");
  CHECK_NOTHROW(loop.finish());
}

TEST_CASE("Whichever callback throws, the user hears of it and all hooks stay in pairs") {
  const std::string callback = GENERATE("run(", "epoch(", "fetch(", ")fetch", "step(", "phase(",
                                        ")phase", "pass(", ")pass", ")step", ")epoch", ")run");
  CAPTURE(callback);
  std::string journal;
  const auto train = [&] {
    Loop loop;
    loop.add<JournalHook>(journal, "a");
    loop.add<JournalHook>(journal, "b").actions[callback] = fail;
    loop.add<JournalHook>(journal, "c");
    for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(2))) {
      loop.phase("work").end();
      loop.validation().end();
    }
    loop.finish();
  };
  CHECK_THROWS_WITH(train(), "from the hook");
  CHECK(std::ranges::count(journal, '(') == std::ranges::count(journal, ')'));
  CHECK(journal.ends_with("c:)run b:)run a:)run "));
}

TEST_CASE("A hook that throws during unwinding does not replace the user's exception") {
  std::string journal;
  Loop loop;
  loop.add<JournalHook>(journal).actions[")step"] = fail;
  const auto train = [&] {
    const auto step = loop.step();
    throw std::runtime_error("from the user");
  };
  CHECK_THROWS_WITH(train(), "from the user");
  CHECK_THROWS_WITH(loop.finish(), "from the hook");
  CHECK(journal.ends_with(")run "));
}
