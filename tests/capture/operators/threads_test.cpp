#include <pthread.h>
#include <stepscope/export_files.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <optional>
#include <thread>

#include "support/profiling.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;
using namespace std::chrono_literals;

namespace {

void on_another_thread(const std::function<void()>& work) {
  std::thread(work).join();
}

}  // namespace

TEST_CASE("Threads made before and after the start are both counted") {
  std::latch go(1);
  std::thread early([&] {
    pthread_setname_np(pthread_self(), "adder");
    go.wait();
    run_adds(100);
  });
  const Profile profile = profile_of([&] {
    go.count_down();
    on_another_thread([] { run_muls(100); });
    early.join();
  });
  const KeyAverages rows = profile.key_averages({.group_by_thread = true});
  CHECK(only_row(rows, "aten::add").count == 100);
  CHECK(only_row(rows, "aten::mul").count == 100);
  CHECK(only_row(rows, "aten::add").thread != only_row(rows, "aten::mul").thread);
  CHECK(only_row(rows, "aten::add").thread_name == "adder");
}

TEST_CASE("A 50 ms range ends on another thread, and others end out of order") {
  const bool begins_on_exited_thread = GENERATE(false, true);
  const ScratchFolder folder;
  std::chrono::duration<double, std::micro> at_most{};
  const Profile profile = profile_of([&] {
    const auto start = std::chrono::steady_clock::now();
    std::optional<Scope> moved;
    if (begins_on_exited_thread) {
      on_another_thread([&] { moved.emplace("moved"); });
    } else {
      moved.emplace("moved");
    }
    Scope first("first");
    Scope second("second");
    run_adds(1);
    first.end();
    run_adds(1);
    std::this_thread::sleep_for(50ms);
    on_another_thread([&] { moved.reset(); });
    at_most = std::chrono::steady_clock::now() - start;
  });
  const KeyAverages rows = profile.key_averages();
  CHECK(only_row(rows, "moved").cpu_time_total >= 49'990);
  CHECK(only_row(rows, "moved").cpu_time_total <= at_most.count() * 1.001);
  CHECK(only_row(rows, "moved").self_cpu_time_total == 0);
  export_chrome_trace(profile, folder / "trace.json");
  const Json trace = read_json(folder / "trace.json");
  CHECK(slices_nest(trace));
  for (const char* name : {"moved", "first", "second"}) {
    CHECK(calls(rows, name) == 1);
    CHECK(slices_named(trace, name).size() == 1);
  }
}

TEST_CASE("The native engine starts, steps and stops on any threads") {
  Profiler profiler;
  on_another_thread([&] { profiler.start(); });
  run_adds(2);
  on_another_thread([&] { profiler.step(); });
  profiler.stop();
  CHECK(calls(profiler.key_averages(), "aten::add") == 2);
  CHECK(profiler.recorded_steps() == 1);
}

TEST_CASE("The kineto engine refuses another thread, and stays intact") {
  Profiler profiler({.engine = Engine::kineto});
  profiler.start();
  run_adds(2);
  on_another_thread([&] {
    CHECK_THROWS_WITH(profiler.step(), ContainsSubstring("on the thread that started it"));
    CHECK_THROWS_WITH(profiler.stop(), ContainsSubstring("on the thread that started it"));
    CHECK_THROWS_WITH(Profiler().start(), ContainsSubstring("already running"));
  });
  profiler.stop();
  CHECK(calls(profiler.key_averages(), "aten::add") == 2);
}

TEST_CASE("A kineto profiler survives losing its thread, or its owner") {
  auto profiler = std::make_unique<Profiler>(ProfilingOptions{.engine = Engine::kineto});
  on_another_thread([&] {
    profiler->start();
    run_adds(2);
  });
  CHECK_FALSE(profiler->running());
  CHECK(calls(profiler->key_averages(), "aten::add") == 2);

  profiler->start();
  on_another_thread([&] { profiler.reset(); });
  CHECK(calls(profile_of([] { run_adds(1); }).key_averages(), "aten::add") == 1);
}

TEST_CASE("1,000 starts and stops under busy workers and a reader count exactly") {
  Profiler profiler;
  std::atomic<bool> done = false;
  const auto until_done = [&](const auto& work) {
    return std::thread([&done, work] {
      while (!done) {
        work();
        std::this_thread::yield();
      }
    });
  };
  const auto work = [] {
    const Scope scope("worker");
    run_muls(5);
  };
  std::array threads{until_done(work), until_done(work),
                     until_done([&] { static_cast<void>(profiler.events()); })};
  int exact = 0;
  for (int capture = 0; capture < 1000; ++capture) {
    profiler.start();
    run_adds(2);
    profiler.step();
    run_adds(1);
    profiler.stop();
    exact += calls(profiler.key_averages(), "aten::add") == 3 ? 1 : 0;
  }
  done = true;
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(exact == 1000);
}

TEST_CASE("No worker's operator is lost at a step's boundary") {
  Profiler profiler;
  profiler.start();
  std::atomic<bool> done = false;
  std::thread worker([&] {
    run_muls(50'000);
    done = true;
  });
  while (!done) {
    profiler.step();
    std::this_thread::yield();
  }
  worker.join();
  profiler.stop();
  CHECK(calls(profiler.key_averages(), "aten::mul") == 50'000);
  CHECK(std::ranges::count(profiler.events(), "aten::mul", &Event::name) == 50'000);
}
