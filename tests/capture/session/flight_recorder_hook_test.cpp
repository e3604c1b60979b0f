#include <ATen/ops/empty.h>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <ranges>
#include <sstream>
#include <thread>
#include <utility>

#include "support/profiling.h"
#include "support/trace_files.h"

namespace test {
namespace {

using namespace stepscope;

struct Flight {
  /// The machine's own hiccups are no incidents here.
  explicit Flight(FlightRecorderOptions options = {}) {
    options.output_dir = folder.path();
    options.min_extra_time = std::chrono::hours(1);
    options.worker_name = "w";
    options.console = console;
    hook = &loop.add<FlightRecorderHook>(options);
  }

  void train(int steps, const std::function<void(int)>& body) {
    for (const int step : loop.epoch(std::views::iota(0, steps))) {
      run_adds(2);
      body(step);
    }
  }

  [[nodiscard]] Numbers incident_steps() const {
    Numbers steps;
    for (const Incident& incident : hook->incidents()) {
      steps.push_back(incident.step);
    }
    return steps;
  }

  ScratchFolder folder;
  std::ostringstream console;
  Loop loop;
  FlightRecorderHook* hook = nullptr;
};

TEST_CASE("a metric that turns NaN is saved once, with the steps before it") {
  Flight flight({.steps_before = 4, .gzip = true, .rank = 3});
  flight.train(50, [&](int step) { flight.loop.log("loss", step < 20 ? 1 : NAN); });
  CHECK(fs::exists(flight.folder / "w.flight"));
  flight.loop.finish();

  REQUIRE(flight.incident_steps() == Numbers{20});
  const Incident incident = flight.hook->incidents()[0];
  CHECK(incident.kind == IncidentKind::non_finite_metric);
  CHECK(incident.path == flight.folder / "incidents" / "w.20.pt.trace.json.gz");
  CHECK_THAT(flight.console.str(),
             ContainsSubstring(R"(The metric "loss" turned nan in step 20.)"));
  const Profile profile = load(incident.path);
  CHECK(profile.rank() == 3);
  CHECK(profile.recorded_steps() == 5);
  const KeyAverage adds =
      only_row(profile.key_averages({.group_by_input_shape = true}), "aten::add");
  CHECK(adds.count == 10);
  CHECK(adds.input_shapes.at(0) == Shape{4});
  CHECK(names_in(flight.folder.path()) == Names{"incidents"});
}

TEST_CASE("running out of memory is saved with what was alive before the stack unwound") {
  const bool follows_memory = GENERATE(false, true);
  Flight flight;
  flight.loop.add<ProfilingHook>(ProfilingOptions{.profile_memory = follows_memory});
  const auto work = [](std::int64_t step) {
    const at::Tensor held = at::empty({3 << 20}, at::kByte);
    at::empty({step == 6 ? std::int64_t{1} << 60U : 1}, at::kByte);
  };
  // The loop sees an exception that a hook throws, but not one that unwinds its body.
  if (GENERATE(false, true)) {
    flight.loop.add<LambdaHook>(
        LambdaOptions{.on_step_begin = [&](Context& context) { work(context.step()); }});
    CHECK_THROWS(flight.train(9, [](int /*step*/) {}));
  } else {
    CHECK_THROWS(flight.train(9, work));
  }
  flight.loop.finish();

  REQUIRE(flight.incident_steps() == Numbers{6});
  const Incident incident = flight.hook->incidents()[0];
  CHECK(incident.kind == IncidentKind::out_of_memory);
  CHECK(incident.location.has_value());
  CHECK_THAT(incident.reason, ContainsSubstring("asked for 1073741824.00 GB."));
  CHECK_THAT(incident.reason, ContainsSubstring(follows_memory ? "3.00 MB (other, aten::empty)"
                                                               : "profile_memory would show it"));
}

TEST_CASE("a failed allocation that was caught is not blamed for a later step's exception") {
  Flight flight;
  CHECK_THROWS(flight.train(9, [](int step) {
    if (step == 2) {
      CHECK_THROWS(at::empty({std::int64_t{1} << 60U}, at::kByte));
    } else if (step == 3) {
      run_bad_op();
    }
  }));
  CHECK(flight.hook->incidents().at(0).kind == IncidentKind::exception);
}

TEST_CASE("an exception is saved with the operator that threw") {
  Flight flight;
  CHECK_THROWS(flight.train(9, [](int step) { step == 6 ? run_bad_op() : void(); }));
  flight.loop.finish();
  REQUIRE(flight.incident_steps() == Numbers{6});
  CHECK_THAT(flight.hook->incidents()[0].reason,
             ContainsSubstring("An exception passed in step 6. The last operator was aten::m"));
}

TEST_CASE("a hook that throws at the end of a fetch leaves no step open") {
  const int priority = GENERATE(-1, 1);
  Flight flight;
  bool throws = true;
  const auto fail_once = [&](Context& context) {
    if (context.step() == 3 && std::exchange(throws, false)) {
      throw std::runtime_error("from the hook");
    }
  };
  flight.loop.add(std::make_shared<LambdaHook>(LambdaOptions{.on_fetch_end = fail_once}),
                  {.priority = priority});
  CHECK_THROWS_WITH(flight.train(9, [](int) {}), "from the hook");
  flight.loop.report_recovery();
  const Json idle = read_json(flight.hook->save("idle").path)["stepscopeIncident"];
  CHECK(idle["running"].empty());
  flight.train(5, [](int) {});
  flight.loop.finish();
  CHECK(std::ranges::count(flight.hook->incidents(), IncidentKind::slow_step, &Incident::kind) ==
        0);
}

TEST_CASE("incidents are limited in rate and in number") {
  const auto flicker = [](Flight& flight) {
    flight.train(10, [&](int step) { flight.loop.log("loss", step % 2 == 0 ? 1 : INFINITY); });
    flight.loop.finish();
  };
  Flight limited;
  flicker(limited);
  CHECK(limited.incident_steps() == Numbers{1});
  CHECK(limited.hook->skipped_incidents() == 4);
  CHECK_THAT(limited.console.str(), ContainsSubstring("not saved: 4"));

  Flight capped({.min_interval = Duration(0), .max_incidents = 2});
  flicker(capped);
  CHECK(capped.incident_steps() == Numbers{7, 9});
  CHECK(names_in(capped.folder / "incidents") == Names{"w.7.pt.trace.json", "w.9.pt.trace.json"});
}

TEST_CASE("another thread can save a step that is stuck, and two reasons share a file") {
  Flight flight({.record_shapes = false});
  CHECK_THROWS_WITH(flight.hook->save(), ContainsSubstring("has not started"));
  flight.train(3, [&](int step) {
    if (step == 2) {
      run_op("stuck", 5, [&] { std::thread([&] { flight.hook->save("watchdog"); }).join(); });
      const Json first = read_json(flight.hook->incidents().at(0).path)["stepscopeIncident"];
      CHECK(first["running"][0]["ranges"][1]["name"] == "stuck");
      CHECK(first["running"][0]["ranges"][1]["input_shapes"].empty());
    }
  });
  const Json second = read_json(flight.hook->save("at the end").path)["stepscopeIncident"];
  CHECK_THAT(second["reason"], ContainsSubstring("watchdog") && ContainsSubstring("at the end"));
  flight.loop.finish();
  CHECK_THROWS_WITH(flight.hook->save(), ContainsSubstring("has stopped"));
}

TEST_CASE("a signal handler is there only when asked for, and only during the run") {
  const auto handler = [] {
    struct sigaction action{};
    sigaction(SIGUSR2, nullptr, &action);
    return action.sa_handler;
  };
  Flight plain;
  plain.train(1, [&](int) { CHECK(handler() == SIG_DFL); });
  plain.loop.finish();

  Flight asked({.save_on_signal = SIGUSR2});
  asked.train(5, [](int step) { step == 3 ? raise(SIGUSR2) : 0; });
  asked.loop.finish();
  CHECK(asked.incident_steps() == Numbers{3});
  CHECK(handler() == SIG_DFL);
}

TEST_CASE("a flight recorder and a profiler each see every operator") {
  Flight flight;
  auto& profiler = flight.loop.add<ProfilingHook>(
      ProfilingOptions{.schedule = Schedule{.wait = 1, .active = 1}, .engine = EACH_ENGINE()});
  flight.train(8, [](int) {});
  CHECK(calls(load(flight.hook->save().path).key_averages(), "aten::add") == 16);
  flight.loop.finish();
  CHECK(calls(profiler.key_averages(), "aten::add") == 8);
}

TEST_CASE("flight recorders start and stop while other threads run operators") {
  std::atomic<bool> done = false;
  const auto work = [&] {
    while (!done) {
      run_muls(10);
    }
  };
  std::thread first(work);
  std::thread second(work);
  for (int run = 0; run < 20; ++run) {
    Flight flight;
    flight.train(3, [](int) { std::thread([] { run_adds(1); }).join(); });
    CHECK(calls(load(flight.hook->save().path).key_averages(), "aten::add") == 9);
  }
  done = true;
  first.join();
  second.join();
}

TEST_CASE("a folder that cannot be written is reported, and training goes on") {
  Loop loop;
  loop.add<FlightRecorderHook>(FlightRecorderOptions{.output_dir = "/dev/null/profile"});
  int steps = 0;
  for ([[maybe_unused]] const int step : loop.epoch(std::views::iota(0, 3))) {
    ++steps;
  }
  CHECK(steps == 3);
  CHECK_THROWS_WITH(loop.finish(), ContainsSubstring("cannot write /dev/null/profile"));
}

TEST_CASE("a flight recorder refuses bad options, and a second one") {
  CHECK_THROWS_WITH(FlightRecorderHook({.ring_bytes = 1}), ContainsSubstring("256 KiB to 4 GiB"));
  CHECK_THROWS_WITH(FlightRecorderHook({.slow_factor = 0.5}), ContainsSubstring("slow_factor"));
  CHECK_THROWS_WITH(FlightRecorderHook({.save_on_signal = SIGSEGV}), ContainsSubstring("SIGUSR1"));
  Flight first;
  first.train(1, [](int) {});
  Flight second;
  CHECK_THROWS_WITH(second.train(1, [](int) {}), ContainsSubstring("only one can"));
  CHECK(first.hook->save().step == 0);
}

}  // namespace
}  // namespace test
