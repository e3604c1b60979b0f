// The whole native route, with real LibTorch and a stand-in for CUPTI and the device.

#include <cupti.h>
#include <catch2/matchers/catch_matchers_container_properties.hpp>

#include <chrono>
#include <map>
#include <thread>

#include "capture/cupti/on_device.h"
#include "support/trace_files.h"

namespace test {
namespace {

std::map<std::int64_t, double> kernel_time_by_step(const Profile& profile) {
  std::map<std::int64_t, double> times;
  for (const Event& event : profile.events()) {
    if (event.name == "my::product") {
      times[event.step.value_or(-1)] += event.device_time_total;
    }
  }
  return times;
}

TEST_CASE("work that runs after its step is that step's, and no step waits for the device") {
  const ScratchFolder folder;
  Profiler profiler(on_device({.output_dir = folder / "run"}));
  profiler.start();
  const std::int64_t forced_flushes = stand_in::counts().forced_flushes;
  run_kernel(1s, 9);
  for (int step = 0; step < 30; ++step) {
    run_kernel((step + 1) * 1us);
    profiler.step();
  }
  // The first kernel is still running.
  CHECK(calls(profiler.key_averages(), "gemm(float*)") == 0);
  CHECK(warns(profiler.profile(), "the last 30 steps are still to come"));
  CHECK(stand_in::counts().forced_flushes == forced_flushes);
  profiler.stop();

  for (const Profile& profile :
       {profiler.profile(), load(folder / "run"), load(folder / "run" / "traces")}) {
    CHECK(profile.warnings().empty());
    const KeyAverages rows = profile.key_averages({.group_by_input_shape = true});
    CHECK(only_row(rows, "gemm(float*)").on_device);
    CHECK(only_row(rows, "gemm(float*)").count == 31);
    CHECK(only_row(rows, "cudaLaunchKernel").count == 31);
    for (const KeyAverage& row : rows_named(rows, "my::product")) {
      CHECK(row.self_device_time_total == Approx(row.input_shapes[0] == Shape{9} ? 1e6 : 465));
    }
    CHECK(kernel_time_by_step(profile).at(0) == Approx(1e6 + 1));
    CHECK(kernel_time_by_step(profile).at(29) == Approx(30));
    CHECK(analyze(profile).ranks[0].kernels.at(0).op == "my::product");
  }
  CHECK(profiler.trace_files().size() == 30);
  const stand_in::Counts after = stand_in::counts();
  CHECK((!after.has_subscriber && after.buffers_held == 0 && after.enabled_kinds == 0));
}

TEST_CASE("a summary gives the same findings about the device as the traces") {
  const ScratchFolder folder;
  Profiler profiler(on_device({.output_dir = folder / "run"}));
  profiler.start();
  for (int step = 0; step < 20; ++step) {
    run_kernel(1us);
    std::this_thread::sleep_for(2ms);
    profiler.step();
  }
  profiler.stop();
  const auto findings_of = [](const Profile& profile) {
    std::map<std::string, std::string> messages;
    for (const Finding& finding : analyze(profile).findings) {
      messages[finding.id] = finding.message;
    }
    messages.erase("unsteady");  // It goes by the times of all steps, which traces do not have.
    return messages;
  };
  const auto from_traces = findings_of(load(folder / "run" / "traces"));
  CHECK(from_traces.contains("low-gpu-use"));
  CHECK(findings_of(profiler.profile()) == from_traces);
  std::filesystem::remove_all(folder / "run" / "traces");
  CHECK(findings_of(load(folder / "run")) == from_traces);
}

TEST_CASE("a schedule or a budget gets the kernels of its own steps, with or without events") {
  const bool has_budget = GENERATE(false, true);
  ProfilingOptions options = on_device({.max_event_bytes = GENERATE(0U, 1U << 24U)});
  if (has_budget) {
    options.overhead_budget = 0.02;
  } else {
    options.schedule = Schedule{.wait = 3, .warmup = 1, .active = 2};
  }
  Profiler profiler(options);
  profiler.start();
  for (int step = 0; step < 300; ++step) {
    run_kernel(10us);
    std::jthread([] { run_kernel(5us); }).join();
    std::this_thread::sleep_for(1ms);
    profiler.step();
  }
  profiler.stop();
  const auto steps = static_cast<double>(profiler.recorded_steps());
  CHECK((steps > 0 && steps < 300));
  CHECK(only_row(profiler.key_averages(), "my::product").device_time_total == Approx(15 * steps));
  CHECK(profiler.key_averages().self_device_time_total() == Approx(15 * steps));
  CHECK(profiler.profile().losses().dropped_device_records == 0);
}

TEST_CASE("a cycle has its kernels when it is announced, by phase") {
  std::vector<double> times;
  const auto on_ready = [&](Profiler& profiler) {
    const KeyAverage row = only_row(profiler.key_averages({.group_by_phase = true}), "my::product");
    CHECK(row.phase == "forward");
    times.push_back(row.device_time_total);
  };
  Loop loop;
  loop.add(std::make_shared<ProfilingHook>(
      on_device({.schedule = Schedule{.wait = 1, .warmup = 0, .active = 2},
                 .on_trace_ready = on_ready,
                 .acc_events = false})));
  for (int step = 0; step < 6; ++step) {
    const auto open = loop.step();
    const auto phase = loop.phase("forward");
    run_kernel((step + 1) * 1ms);
  }
  loop.finish();
  CHECK(times == std::vector<double>{5000, 11000});
}

TEST_CASE("CUPTI is switched off once queued work is in") {
  const auto record_steps = [](std::int64_t step) {
    return step < 2 ? ProfilerAction::record_and_save : ProfilerAction::none;
  };
  // With a handler, the first step's end waits for its records.
  Profiler profiler(on_device({.schedule = record_steps, .on_trace_ready = [](Profiler&) {}}));
  profiler.start();
  profiler.step();
  run_kernel(200ms);
  profiler.step();
  CHECK(stand_in::counts().enabled_kinds == 0);
  profiler.stop();
  CHECK(profiler.key_averages().self_device_time_total() == Approx(2e5));
  CHECK(stand_in::counts().enabled_kinds == 0);
  CHECK(stand_in::counts().clocks_given == 0);
}

TEST_CASE("CUPTI is on in warm-up steps, whose kernels are in no result") {
  Profiler profiler(on_device({.schedule = Schedule{.wait = 1, .warmup = 1, .active = 1}}));
  profiler.start();
  for (int step = 0; step < 3; ++step) {
    CHECK((stand_in::counts().enabled_kinds > 0) == (step > 0));
    run_kernel((step + 1) * 1us);
    profiler.step();
  }
  profiler.stop();
  CHECK(profiler.key_averages().self_device_time_total() == Approx(3));
  CHECK_THAT(profiler.profile().warnings(), Catch::Matchers::IsEmpty());
}

TEST_CASE("work that is still queued when CUPTI is switched off is no recorded step's loss") {
  Profiler profiler(on_device({.schedule = Schedule{.wait = 1, .warmup = 0, .active = 1}}));
  profiler.start();
  profiler.step();
  run_kernel(50ms);
  profiler.step();
  // More than a buffer of them, so that the recorded kernel's comes back while the last one runs.
  for (int launch = 0; launch < 1000; ++launch) {
    run_kernel(1ns);
  }
  run_kernel(500ms);
  stand_in::synchronize();
  profiler.step();
  run_kernel(1ms);
  profiler.step();
  profiler.stop();
  CHECK(profiler.key_averages().self_device_time_total() == Approx(51'000));
  CHECK_THAT(profiler.profile().warnings(), Catch::Matchers::IsEmpty());
}

TEST_CASE("work with no times is a loss to those who recorded its step, and to no one else") {
  const ScratchFolder folder;
  Loop loop;
  const auto& profiling = loop.add<ProfilingHook>(
      on_device({.schedule = Schedule{.wait = 2, .warmup = 0, .active = 1}}));
  auto& flight = loop.add<FlightRecorderHook>(FlightRecorderOptions{
      .output_dir = folder.path(), .min_extra_time = 1h, .activities = {ProfilerActivity::cuda}});
  for (int step = 0; step < 6; ++step) {
    const auto open = loop.step();
    stand_in::launch_untimed("first");
    run_kernel(1us);
    stand_in::launch_untimed("last");
  }
  CHECK(load(flight.save().path).losses().dropped_device_records == 12);
  loop.finish();
  CHECK(profiling.profile().losses().dropped_device_records == 4);
  CHECK(profiling.key_averages().self_device_time_total() == Approx(2));
}

TEST_CASE("records that find no buffer are counted") {
  constexpr std::int64_t kLaunches = 400'000;
  const Profile profile = profile_of(
      [] {
        stand_in::launch("slow", 2s);  // No buffer comes back until it ends.
        for (std::int64_t launch = 0; launch < kLaunches; ++launch) {
          stand_in::launch("fast", 1ns);
        }
        CHECK(stand_in::counts().buffers_held <= 1024);
      },
      on_device());
  const KeyAverages rows = profile.key_averages();
  CHECK(calls(rows, "fast") + calls(rows, "slow") + calls(rows, "cudaLaunchKernel") +
            profile.losses().dropped_device_records ==
        2 * (kLaunches + 1));
  CHECK(warns(profile, "device record") == (profile.losses().dropped_device_records > 0));
}

TEST_CASE("steps that have no room to wait go without their kernels, which are counted") {
  Profiler profiler(on_device({.max_event_bytes = 1U << 20U}));
  profiler.start();
  run_kernel(1s);
  for (int step = 0; step < 40; ++step) {
    run_adds(1000);
    run_kernel(1us);
    profiler.step();
  }
  profiler.stop();
  const KeyAverages rows = profiler.key_averages();
  const std::int64_t dropped = profiler.profile().losses().dropped_device_records;
  CHECK(dropped > 4);
  CHECK(calls(rows, "gemm(float*)") + calls(rows, "cudaLaunchKernel") + dropped == 82);
}

TEST_CASE("with CUPTI in use elsewhere, the CPU is profiled and the other client is left alone") {
  CUpti_SubscriberHandle other = nullptr;
  REQUIRE(cuptiSubscribe(&other, nullptr, nullptr) == CUPTI_SUCCESS);
  const Profile profile = profile_of([] { run_kernel(1us); }, on_device());
  CHECK(stand_in::counts().has_subscriber);
  cuptiUnsubscribe(other);
  CHECK(warns(profile, "CUDA is not recorded, because CUPTI takes one client"));
  CHECK(only_row(profile.key_averages(), "my::product").device_time_total == 0);
}

TEST_CASE("with no device, the CPU is profiled") {
  stand_in::set_device_count(0);
  const Profile profile = profile_of([] { run_adds(2); }, on_device());
  stand_in::set_device_count(1);
  CHECK(warns(profile, "no CUDA device is visible"));
  CHECK(calls(profile.key_averages(), "aten::add") == 2);
}

TEST_CASE("an incident names the slow kernel, and its trace has it, beside a profiler") {
  const ScratchFolder folder;
  Loop loop;
  const auto flight = std::make_shared<FlightRecorderHook>(
      FlightRecorderOptions{.output_dir = folder / "run",
                            .min_extra_time = 200ms,
                            .activities = {ProfilerActivity::cuda}});
  const auto profiling = std::make_shared<ProfilingHook>(on_device());
  loop.add(flight);
  loop.add(profiling);
  for (int step = 0; step < 40; ++step) {
    const auto open = loop.step();
    run_kernel(step == 35 ? 400ms : 1ms);
    run_op("my::item", 1, stand_in::synchronize);
  }
  loop.finish();
  CHECK(calls(profiling->key_averages(), "gemm(float*)") == 40);
  const std::vector<Incident> incidents = flight->incidents();
  REQUIRE(incidents.size() == 1);
  CHECK_THAT(incidents[0].reason, ContainsSubstring("went to my::item") &&
                                      ContainsSubstring("while the device ran gemm(float*): 400"));
  CHECK(kernel_time_by_step(load(incidents[0].path)).at(35) == Approx(4e5));
}

}  // namespace
}  // namespace test
