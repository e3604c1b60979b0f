#include <stepscope/core.h>

#include <stdexcept>

#include "support/checks.h"
#include "support/journal.h"

using namespace stepscope;
using namespace test;

namespace {

struct DrivenLoop {
  std::string journal;
  Loop loop;
  JournalHook& hook = loop.add<JournalHook>(journal);
  LoopDriver driver{loop};
};

}  // namespace

TEST_CASE_METHOD(DrivenLoop, "A driver's begins end what the framework left open") {
  driver.begin_epoch();
  driver.begin_fetch();
  driver.begin_fetch();
  driver.begin_step();
  driver.begin_phase("forward");
  driver.begin_step();
  driver.begin_validation();
  driver.begin_validation();
  driver.begin_epoch();
  CHECK(journal ==
        "run( epoch( fetch( )fetch step( phase( )phase )step step( pass( )pass )step )epoch "
        "epoch( ");
  CHECK(loop.context().step() == 2);
}

TEST_CASE_METHOD(DrivenLoop, "A driver's fetch that no step follows was an empty one") {
  driver.begin_fetch();
  driver.begin_validation();
  driver.end_validation();
  driver.begin_fetch();
  driver.end_epoch();
  CHECK(journal == "run( fetch( )fetch pass( )pass fetch( )fetch ");
  CHECK(loop.context().step() == 0);
}

TEST_CASE_METHOD(DrivenLoop, "A driver's end with nothing to end does nothing") {
  driver.begin_step();
  driver.end_phase("forward");
  driver.end_validation();
  CHECK_FALSE(loop.finished());
  loop.finish();
  driver.end_step();
  CHECK(loop.finished());
  CHECK(journal == "run( step( )step )run ");
}

TEST_CASE_METHOD(DrivenLoop, "A driver passes a hook's exception on at once") {
  hook.actions[")step"] = [](Context& /*context*/) { throw std::runtime_error("mine"); };
  driver.begin_step();
  CHECK_THROWS_WITH(driver.end_step(), "mine");
}
