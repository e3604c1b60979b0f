#include "capture/stacks/stack_locks.h"

#include <sys/wait.h>
#include <unistd.h>
#include <catch2/catch_test_macros.hpp>

#include <chrono>
#include <future>
#include <latch>
#include <thread>

namespace {

using namespace std::chrono_literals;
using namespace stepscope::detail;

bool forked_child_has_stacks() {
  const pid_t child = ::fork();
  if (child == 0) {
    if (can_use_stacks()) {
      const std::scoped_lock lock(names_mutex());
      ::_exit(0);
    }
    ::_exit(1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

/// As a thread does that gets little of a busy machine.
void work_slowly(std::chrono::milliseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time;
       std::chrono::steady_clock::now() < end;) {
    std::this_thread::sleep_for(10ms);
  }
}

TEST_CASE("a child keeps its stacks though the parent names frames slowly and without a break") {
  std::latch is_held(1);
  const std::jthread namer([&](const std::stop_token& stop) {
    for (bool is_first = true; !stop.stop_requested(); is_first = false) {
      const std::scoped_lock lock(names_mutex());
      if (is_first) {
        is_held.count_down();
      }
      work_slowly(is_first ? 5500ms : 50ms);
    }
  });
  is_held.wait();
  CHECK(forked_child_has_stacks());
  CHECK(forked_child_has_stacks());
}

TEST_CASE("a child keeps its stacks though its first sampler takes seconds to stop") {
  const std::future<void> stopped = std::async(std::launch::async, [] {
    const std::scoped_lock lock(names_mutex());
    work_slowly(2500ms);
  });
  await_or_give_up_stacks(stopped);
  CHECK(can_use_stacks());
}

TEST_CASE("a fork goes ahead if the holder is stuck") {
  std::latch is_held(1);
  std::latch has_forked(1);
  const std::jthread namer([&] {
    const std::scoped_lock lock(names_mutex());
    is_held.count_down();
    has_forked.wait();
  });
  is_held.wait();
  CHECK(!forked_child_has_stacks());
  has_forked.count_down();
}

}  // namespace
