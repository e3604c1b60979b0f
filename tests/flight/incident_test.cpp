#include <stepscope/load.h>

#include "flight/incident_file.h"
#include "flight/slowdown.h"
#include "flight/wording.h"
#include "support/checks.h"
#include "support/scripted_flight.h"

namespace test {
namespace {

using namespace stepscope::detail;
using Kind = RangeKind;

struct StepLengths {
  std::int64_t data = 1;
  std::int64_t large_mm = 2;
  std::int64_t adds = 3;
  std::int64_t hook = 1;
  std::int64_t unmarked = 0;
  std::int64_t validation = 0;
  ScriptedFlight::Body more = [] {};
};

void run_step(ScriptedFlight& flight, const StepLengths& times) {
  flight.step([&] {
    flight.span(Kind::phase, "data", [&] { flight.wait_ms(times.data); });
    flight.span(Kind::phase, "forward", [&] {
      flight.op("heavy", 20);
      flight.span(Kind::op, "linear", [&] {
        flight.op("mm", 1, 8);
        flight.op("mm", times.large_mm, 64);
      });
      for (std::int64_t add = 0; add < times.adds; ++add) {
        flight.op("add");
      }
      times.more();
    });
    flight.wait_ms(times.unmarked);
    flight.span(Kind::hook, "Saver", [&] { flight.wait_ms(times.hook); });
    if (times.validation > 0) {
      flight.span(Kind::validation, "validation", [&] { flight.op("mm", times.validation, 8); });
    }
  });
}

std::string explained(ScriptedFlight& flight, const StepLengths& last) {
  run_step(flight, {.data = 900});  // One odd step must not move the norm.
  for (int step = 0; step < 9; ++step) {
    run_step(flight, {});
  }
  run_step(flight, last);
  return explain_slowdown(flight.read());
}

std::string explained(const StepLengths& last) {
  ScriptedFlight flight;
  return explained(flight, last);
}

TEST_CASE("a slow step is put down to an operator and its shape, a phase or a hook") {
  CHECK(explained({.large_mm = 502}) ==
        "The extra time went to mm [[64]] in the phase \"forward\": 503 ms, against 3.0 ms in a "
        "normal step.");
  CHECK(explained({.data = 300}) ==
        "The extra time went to the phase \"data\", outside any operator: 300 ms, against 1.0 ms "
        "in a normal step.");
  CHECK_THAT(explained({.hook = 2000}), ContainsSubstring("went to the hook Saver: 2.0 s"));
  CHECK_THAT(explained({.unmarked = 90}), ContainsSubstring("outside any operator, phase or hook"));
  CHECK_THAT(explained({.adds = 300}),
             ContainsSubstring("300 ms in 300 calls, against 3.0 ms in 3 calls"));
}

TEST_CASE("validation is no slowdown") {
  CHECK(explained({.validation = 5000}) == "It took no longer than the steps before it.");
  CHECK_THAT(explained({.hook = 100, .validation = 5000}), ContainsSubstring("the hook Saver"));
}

TEST_CASE("time that no one thing took is said to be spread out") {
  ScriptedFlight flight;
  const std::string sentence = explained(flight, {.more = [&] {
                                           for (const char* name : {"a", "b", "c", "d"}) {
                                             flight.op(name, name[0]);
                                           }
                                         }});
  CHECK(sentence ==
        "The extra time is spread out, mostly over the phase \"forward\"; the most went to d in "
        "the phase \"forward\": 100 ms, against none in a normal step.");
}

TEST_CASE("a step that waited names what the other thread did") {
  ScriptedFlight flight;
  const auto worker = flight.join(2);
  const std::string sentence = explained(flight, {.more = [&] {
                                           const auto op = flight.begin(*worker, Kind::op, "conv");
                                           flight.wait_ms(400);
                                           worker->end(op, flight.now_ns, false);
                                         }});
  CHECK_THAT(sentence, ContainsSubstring("while another thread was in conv: 400 ms"));
}

TEST_CASE("each thread's running operator is named, in text that is safe for a terminal") {
  ScriptedFlight flight;
  const auto worker = flight.join(2);
  flight.begin_step();
  flight.begin(*flight.main, Kind::phase, "\x1b[2J");
  flight.op("add", 1, 3);
  flight.begin(*worker, Kind::op, "outer");
  flight.begin(*worker, Kind::op, "inner", 9);
  flight.wait_ms(2000);
  CHECK(
      what_was_running(flight.read()) ==
      std::vector<std::string>{
          R"(Thread 1 (thread1) had been in the phase "\x1b[2J" for 2.0 s, in step 0; its last operator was add [[3]].)",
          "Thread 2 (thread2) had been in inner [[9]] for 2.0 s, in outer."});
}

TEST_CASE("an incident loads as a trace, and a recovery replaces only a recovery") {
  ScriptedFlight flight;
  for (int step = 0; step < 3; ++step) {
    run_step(flight, {.validation = 1});
  }
  const IncidentPlace place{.run_folder = flight.folder.path(), .worker = "w"};
  save_incident(flight.read(), "slow_step", "why", place);
  const stepscope::Profile profile = stepscope::load(place.path_for(2));
  CHECK(profile.recorded_steps() == 3);
  CHECK(calls(profile.key_averages(), "mm") == 6);
  CHECK(calls(profile.key_averages({.include_validation = true}), "mm") == 9);
  CHECK(only_row(profile.key_averages({.group_by_phase = true}), "heavy").phase == "forward");

  save_recovery(flight.read(), "first", place);
  const fs::path again = save_recovery(flight.read(), "second", place);
  CHECK(names_in(again.parent_path()) == Names{"w.2.pt.trace.json", "w-2.2.pt.trace.json"});
  CHECK(read_json(again)["stepscopeIncident"]["reason"] == "second");
  CHECK(read_json(place.path_for(2))["stepscopeIncident"]["reason"] == "why");
}

}  // namespace
}  // namespace test
