#include <ATen/record_function.h>
#include <torch/csrc/autograd/profiler_kineto.h>
#include <catch2/generators/catch_generators.hpp>

#include <thread>

#include "capture/kineto/on_device.h"
#include "capture/kineto/window_size.h"

namespace test {
namespace {

using stepscope::ProfilerAction;
using stepscope::Schedule;

void launch_five() {
  RECORD_FUNCTION("my::op", c10::ArrayRef<const c10::IValue>());
  for (int kernel = 0; kernel < 5; ++kernel) {
    launch(DeviceWork::kernel, "my_kernel");
  }
}

std::int64_t kernels_in(const stepscope::Profiler& profiler) {
  return calls(profiler.key_averages(), "my_kernel");
}

void run_libtorchs_profiler() {
  namespace stock = torch::autograd::profiler;
  const stock::ProfilerConfig config(stock::ProfilerState::KINETO);
  stock::prepareProfiler(config, {stock::ActivityType::CPU});
  stock::enableProfiler(config, {stock::ActivityType::CPU});
  stock::disableProfiler();
}

}  // namespace

TEST_CASE("with a device, small steps share few windows") {
  stepscope::Profiler profiler(on_device());
  run_steps(profiler, 600, launch_five);
  CHECK(tracer().windows == 2);
  CHECK(kernels_in(profiler) == 3000);
  CHECK(tracer().fill_kernels == 0);  // Nothing was lost, so there was no padding.
}

TEST_CASE("a launch stays in its step if the device's clock is a little off") {
  stepscope::Profiler profiler(on_device({.schedule = Schedule{.wait = 1, .active = 1}}));
  tracer().clock_error_ns = 200'000;
  run_steps(profiler, 10, launch_five);
  CHECK(kernels_in(profiler) == 25);
}

TEST_CASE("a window lasts as many steps as fit") {
  stepscope::detail::WindowSize size;
  CHECK_FALSE(size.is_full(49, 49'000, true));
  CHECK(size.is_full(50, 50'000, true));
  CHECK(size.is_full(1, 400'000, true));

  size.learn(50, 25'000, false);
  CHECK_FALSE(size.is_full(199, 50'000, true));
  CHECK(size.is_full(200, 50'000, true));
  CHECK(size.is_full(50, 10'000, false));

  size.learn(50, 300'000, false);
  CHECK_FALSE(size.is_full(49, 150'000, true));
  CHECK(size.is_full(50, 150'000, true));

  size.learn(50, 2'000'000, false);  // Few ranges, each of which launches a large graph.
  CHECK(size.is_full(10, 100, true));
}

TEST_CASE("once a window has lost its first kernels, the next 300 lose none") {
  stepscope::Profiler profiler(on_device({.schedule = Schedule{.active = 1}}));
  tracer().spoiled_kernels = 1;
  // Padding for 300 windows would take the test seconds, so the fault stops growing.
  run_steps(profiler, 301, [] {
    launch_five();
    tracer().spoiled_kernels = std::min<std::int64_t>(tracer().spoiled_kernels, 30);
  });
  CHECK(tracer().windows >= 301);
  CHECK(kernels_in(profiler) == 1504);
  CHECK(calls(profiler.key_averages(), "madeupLaunchKernel") == 1505);
  CHECK(calls(profiler.key_averages(), "fill_kernel") == 0);
  CHECK(calls(profiler.key_averages(), "stepscope::padding") == 0);
  CHECK(profiler.profile().losses().dropped_device_records <= 1);
}

TEST_CASE("a vendor's transfers are no kernels") {
  stepscope::Profiler profiler(on_device());
  run_steps(profiler, 1, [] {
    launch(DeviceWork::kernel, "MEMCPY_ASYNC");
    launch(DeviceWork::kernel, "MatMul");
  });
  const auto kernels = stepscope::analyze(profiler.profile()).ranks.at(0).kernels;
  REQUIRE(kernels.size() == 1);
  CHECK(kernels[0].name == "MatMul");
}

TEST_CASE("a route that loses most kernels counts them, and steps aside") {
  stepscope::Profiler profiler(on_device({.schedule = Schedule{.active = 20}}));
  tracer().spoiled_kernels = 80;
  run_steps(profiler, 60, [] { launch_five(); });
  CHECK(tracer().windows == 1);
  CHECK(profiler.recorded_steps() == 60);
  CHECK(kernels_in(profiler) == 20);
  CHECK(profiler.profile().losses().dropped_device_records == 80);
  CHECK_THAT(profiler.key_averages().table(),
             Catch::Matchers::ContainsSubstring("PrivateUse1 is not recorded after 20 steps"));
}

TEST_CASE("by default, a device that the collector cannot record takes this route if it is used") {
  const auto profile_of_default = [](bool is_used, stepscope::ProfilingOptions options) {
    reset_tracer();
    tracer().is_device_started = is_used;
    stepscope::Profiler profiler(std::move(options));
    run_steps(profiler, 2, launch_five);
    tracer().is_device_started = false;
    return std::tuple(profiler.profile().engine(), kernels_in(profiler),
                      profiler.key_averages().table().find("is not recorded") != std::string::npos);
  };
  CHECK(profile_of_default(false, {}) == std::tuple("native", 0, false));
  CHECK(profile_of_default(true, {}) == std::tuple("kineto", 10, false));
  CHECK(profile_of_default(true, {.memory_steps = 4}) == std::tuple("kineto", 10, false));
  CHECK(profile_of_default(true, {.activities = {stepscope::ProfilerActivity::cpu}}) ==
        std::tuple("native", 0, false));
  CHECK(profile_of_default(true, {.engine = stepscope::Engine::native}) ==
        std::tuple("native", 0, true));
}

TEST_CASE("a window that runs out of room is a loss, and later windows are shorter") {
  stepscope::Profiler profiler(on_device());
  tracer().room = 201;  // An overhead record, and twenty steps.
  run_steps(profiler, 200, launch_five);
  CHECK(kernels_in(profiler) == 995);  // All but one step's.
  CHECK(profiler.profile().losses().dropped_device_records == 1);
  CHECK_THAT(profiler.key_averages().table(), ContainsSubstring("ran out of room"));
}

TEST_CASE("the device is traced from the first warm-up step, whose work is left out") {
  stepscope::Profiler profiler(on_device({.schedule = Schedule{.wait = 1, .warmup = 2, .active = 2},
                                          .record_shapes = true,
                                          .profile_memory = true}));
  tracer().spoiled_kernels = 3;
  std::string traced;
  run_steps(profiler, 10, [&] {
    traced += tracer().is_tracing ? 'T' : '.';
    const stepscope::Scope scope("my range");
    launch_five();
  });
  CHECK(traced == ".TTTT.TTTT");
  CHECK(tracer().windows == 2);
  CHECK(profiler.recorded_steps() == 4);
  CHECK(rows_named(profiler.key_averages(), "my range").front().count == 4);
  CHECK(calls(profiler.key_averages(), "madeupLaunchKernel") == 20);
  CHECK(kernels_in(profiler) == 20);
  CHECK(profiler.profile().losses().dropped_device_records == 0);
}

TEST_CASE("a warm-up that no recorded step follows lets go of the device") {
  stepscope::Profiler profiler(on_device({.schedule = [](std::int64_t step) {
    return step == 0 ? ProfilerAction::warmup : ProfilerAction::none;
  }}));
  const auto warm_up = [&] {
    profiler.start();
    launch_five();
    CHECK(tracer().is_tracing);
  };
  SECTION("the schedule turns back") {
    warm_up();
    profiler.step();
  }
  SECTION("the profiler stops") {
    warm_up();
    profiler.stop();
  }
  SECTION("its thread ends") {
    std::thread(warm_up).join();
    CHECK_FALSE(profiler.running());
  }
  SECTION("another thread is refused") {
    warm_up();
    std::thread([&] {
      CHECK_THROWS_WITH(profiler.stop(), ContainsSubstring("on the thread that started it"));
    }).join();
    profiler.stop();
  }
  CHECK_FALSE(tracer().is_tracing);
  CHECK(profiler.key_averages().empty());
  CHECK_NOTHROW(run_libtorchs_profiler());
}

TEST_CASE("a warm-up that is disturbed costs the recorded steps nothing") {
  stepscope::Profiler profiler(on_device({.schedule = Schedule{.warmup = 1, .active = 2}}));
  profiler.start();
  SECTION("it runs out of room") {
    tracer().room = 100;
    launch_graph(200);
  }
  SECTION("other code stops LibTorch's profiler") {
    torch::autograd::profiler::disableProfiler();
    run_libtorchs_profiler();
  }
  for (int step = 0; step < 2; ++step) {
    profiler.step();
    launch_five();
  }
  profiler.stop();
  CHECK(kernels_in(profiler) == 10);
  CHECK(profiler.profile().losses().dropped_device_records == 0);
}

}  // namespace test
