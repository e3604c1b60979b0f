// Each of these changes CUPTI or the driver for good, so it has a tag and a process of its own.

#include <cupti.h>
#include <catch2/matchers/catch_matchers_container_properties.hpp>

#include <array>
#include <atomic>
#include <thread>

#include "capture/cupti/on_device.h"
#include "capture/cupti/record_buffer.h"

namespace test {
namespace {

/// What the newer releases of Kineto do, which includes no subscription. Others have no clock.
class OtherClient {
 public:
  explicit OtherClient(bool has_clock = true) {
    if (has_clock) {
      cuptiActivityRegisterTimestampCallback([] {
        const auto now = std::chrono::steady_clock::now().time_since_epoch() + 1000h;
        return static_cast<std::uint64_t>(now.count());
      });
    }
    cuptiActivityRegisterCallbacks(lend, count_kernels);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  }

  static int kernels_received() {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return kernels;
  }

 private:
  static void lend(std::uint8_t** memory, std::size_t* size, std::size_t* /*most_records*/) {
    static std::array<std::uint64_t, 8192> buffer;
    *memory = reinterpret_cast<std::uint8_t*>(buffer.data());
    *size = sizeof(buffer);
  }
  static void count_kernels(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* memory,
                            std::size_t /*size*/, std::size_t used) {
    for (CUpti_Activity* record = nullptr; next_record(memory, used, &record) == CUPTI_SUCCESS;) {
      kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
    }
  }

  static inline std::atomic<int> kernels = 0;
};

ProfilingOptions waiting_at_each_step() {
  return {.schedule = Schedule{.wait = 0, .warmup = 0, .active = 1},
          .on_trace_ready = [](Profiler&) {}};
}

TEST_CASE("a client that does not subscribe keeps CUPTI, if it came first", "[.earlier_client]") {
  const OtherClient other;
  const Profile profile = profile_of([] { run_kernel(1us); }, on_device());
  CHECK(warns(profile, "CUDA is not recorded, because CUPTI takes one client"));
  CHECK(OtherClient::kernels_received() == 1);
  CHECK(stand_in::counts().clocks_given == 1);
}

TEST_CASE("a client that comes later can subscribe, and gets all its kernels", "[.later_client]") {
  stand_in::start_cuda();
  Profiler profiler(waiting_at_each_step());
  profiler.start();
  run_kernel(1us);
  profiler.step();
  CUpti_SubscriberHandle subscriber = nullptr;
  CHECK(cuptiSubscribe(&subscriber, nullptr, nullptr) == CUPTI_SUCCESS);
  const OtherClient other;
  for (int step = 0; step < 3; ++step) {
    run_kernel(1us);
    profiler.step();
  }
  profiler.stop();
  run_kernel(1us);
  CHECK(OtherClient::kernels_received() == 4);
  CHECK(warns(profiler.profile(), "CUDA is not recorded after 2 steps, because CUPTI takes one"));
  CHECK(calls(profiler.key_averages(), "gemm(float*)") == 1);
  CHECK(calls(profiler.key_averages(), "my::product") == 4);
}

TEST_CASE("a later client that subscribes needs no clock to be noticed", "[.later_subscriber]") {
  Profiler profiler(on_device(waiting_at_each_step()));
  profiler.start();
  run_kernel(1us);
  profiler.step();
  CUpti_SubscriberHandle subscriber = nullptr;
  REQUIRE(cuptiSubscribe(&subscriber, nullptr, nullptr) == CUPTI_SUCCESS);
  const OtherClient other(false);
  while (!warns(profiler.profile(), "because CUPTI takes one client")) {
    std::this_thread::sleep_for(50ms);
    profiler.step();
  }
  profiler.stop();
  run_kernel(1us);
  CHECK(OtherClient::kernels_received() == 1);
}

TEST_CASE("a client that gives no sign at all still leaves a warning", "[.silent_client]") {
  Profiler profiler(on_device(waiting_at_each_step()));
  profiler.start();
  run_kernel(1us);
  profiler.step();
  const OtherClient other(false);
  for (int step = 0; step < 12; ++step) {
    run_kernel(1us);
    profiler.step();
  }
  profiler.stop();
  CHECK(warns(profiler.profile(), "no call to the device was reported in the last 12 recorded"));
}

TEST_CASE("a graph keeps its kernels in every cycle of every profiler", "[.graphs]") {
  for (int profilers = 0; profilers < 3; ++profilers) {
    // Without a handler, no step waits to learn that there is a graph.
    Profiler profiler(on_device({.schedule = Schedule{.wait = 2, .warmup = 0, .active = 1}}));
    profiler.start();
    for (int step = 0; step < 15; ++step) {
      if (profilers == 1 && step == 5) {
        stand_in::capture_graph(200);
      }
      stand_in::launch_graph("node", 10);
      run_kernel(1us);
      std::this_thread::sleep_for(3ms);
      profiler.step();
    }
    profiler.stop();
    CHECK(calls(profiler.key_averages(), "node") == 50);
    CHECK(only_row(profiler.key_averages(), "my::product").self_device_time_total == Approx(5));
    CHECK_THAT(profiler.profile().warnings(), Catch::Matchers::IsEmpty());
    stand_in::launch_graph("between profilers", 1);
  }
  // Other calls cost nothing meanwhile.
  const std::int64_t records = stand_in::counts().records;
  run_kernel(1us);
  CHECK(stand_in::counts().records == records);
}

TEST_CASE("an old CUPTI is never refused a buffer, and the collector steps aside instead",
          "[.old_cupti]") {
  stand_in::set_version(26);
  Profiler profiler(on_device());
  profiler.start();
  stand_in::launch("slow", 1h);  // No buffer comes back until it ends.
  while (stand_in::counts().buffers_held <= 1030) {
    stand_in::launch("fast", 1ns);
  }
  profiler.step();
  profiler.stop();
  CHECK(warns(profiler.profile(), "because CUPTI holds over 64 MiB"));
  CHECK(stand_in::counts().buffers_held == 0);
}

TEST_CASE("by default a device is recorded once the program uses it", "[.defaults]") {
  const auto train = [](ProfilingOptions options, int first_step_on_device) {
    Loop loop;
    const auto& hook = loop.add<ProfilingHook>(std::move(options));
    for (int step = 0; step < 10; ++step) {
      if (step == first_step_on_device) {
        stand_in::start_cuda();
      }
      const auto open = loop.step();
      first_step_on_device <= step ? run_kernel(1us) : run_adds(1);
    }
    loop.finish();
    return hook.profile();
  };
  CHECK_THAT(train({}, 10).warnings(), Catch::Matchers::IsEmpty());
  CHECK(stand_in::counts().records == 0);

  const Profile late = train({}, 3);
  CHECK(calls(late.key_averages(), "gemm(float*)") == 7);
  CHECK(warns(late, "CUDA is recorded only after the first 3 steps"));

  for (const std::size_t max_event_bytes : {0U, 1U << 24U}) {
    const Profile profile = train({.max_event_bytes = max_event_bytes}, 0);
    CHECK(only_row(profile.key_averages(), "my::product").self_device_time_total == Approx(10));
    CHECK_THAT(profile.warnings(), Catch::Matchers::IsEmpty());
  }
  CHECK(calls(train({.activities = {ProfilerActivity::cpu}}, 0).key_averages(), "gemm(float*)") ==
        0);
  CHECK(calls(train({.nvtx = true}, 0).key_averages(), "gemm(float*)") == 0);
  CHECK(stand_in::driver_starts() == 0);
}

}  // namespace
}  // namespace test
