// What the collector does when CUPTI loses or misplaces kernels.

#include <catch2/matchers/catch_matchers_container_properties.hpp>

#include "capture/cupti/on_device.h"

namespace test {
namespace {

using stand_in::Kernels;

void run_kernels(int count, Kernels fate) {
  stand_in::set_kernels(fate);
  for (int kernel = 0; kernel < count; ++kernel) {
    run_kernel(1us);
  }
  stand_in::set_kernels(Kernels::right);
}

TEST_CASE("kernels that are missing or have impossible times are counted, and are in no row") {
  const Kernels fate =
      GENERATE(Kernels::unreported, Kernels::before_their_launch, Kernels::in_future);
  const Profile profile = profile_of(
      [&] {
        run_kernels(3, fate);
        stand_in::launch_in_vain();
        run_kernels(200, Kernels::right);
      },
      on_device());
  CHECK(profile.losses().dropped_device_records == 3);
  CHECK(calls(profile.key_averages(), "gemm(float*)") == 200);
  CHECK(!warns(profile, "not recorded"));
}

TEST_CASE("kernels and calls are put on our clock, even if the wall clock is set forward") {
  const auto change = GENERATE(0ms, 500ms);
  const Profile profile = profile_of(
      [&] {
        run_kernels(100, Kernels::right);
        stand_in::move_wall_clock(change);
        run_kernels(100, Kernels::right);
      },
      on_device());
  stand_in::move_wall_clock(-change);
  CHECK_THAT(profile.warnings(), Catch::Matchers::IsEmpty());
  CHECK(only_row(profile.key_averages(), "my::product").self_device_time_total == Approx(200));
  // The stand-in's kernels begin between their launch and the end of their operator.
  const EventList events = profile.events({.include_device_work = true});
  std::vector<const Event*> products;
  std::size_t kernels = 0;
  for (const Event& event : events) {
    if (event.name == "my::product") {
      products.push_back(&event);
    } else if (event.on_device) {
      REQUIRE(kernels < products.size());
      CHECK(event.start < products[kernels++]->end + 250);
    }
  }
  CHECK(kernels == 200);
}

TEST_CASE("a collector that loses most kernels steps aside, says so, and keeps what it had") {
  const Kernels fate = GENERATE(Kernels::unreported, Kernels::in_future);
  // With a handler, each step's end waits for its records.
  Profiler profiler(on_device({.schedule = Schedule{.wait = 0, .warmup = 0, .active = 1},
                               .on_trace_ready = [](Profiler&) {}}));
  profiler.start();
  for (int step = 0; step < 5; ++step) {
    run_kernels(100, step == 1 ? fate : Kernels::right);
    profiler.step();
  }
  CHECK(stand_in::counts().enabled_kinds == 0);
  profiler.stop();
  const Profile profile = profiler.profile();
  CHECK(
      warns(profile,
            "CUDA is not recorded after 2 steps, because the kernels of 100 out of 100 launches"));
  CHECK(profile.losses().dropped_device_records == 100);
  CHECK(calls(profile.key_averages(), "gemm(float*)") == 100);
  CHECK(calls(profile.key_averages(), "my::product") == 500);
}

}  // namespace
}  // namespace test
