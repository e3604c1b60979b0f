#include "capture/samples/waits.h"

#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace test {
namespace {

using std::chrono::milliseconds;

[[gnu::noinline]] int in_sleep(milliseconds time) {
  std::this_thread::sleep_for(time);
  return __LINE__ - 1;
}

[[gnu::noinline]] int in_poll(milliseconds time) {
  return ::poll(nullptr, 0, static_cast<int>(time.count())) == 0 ? __LINE__ : 0;
}

[[gnu::noinline]] int in_read(milliseconds time) {
  const int timer = ::timerfd_create(CLOCK_MONOTONIC, 0);
  const itimerspec when{.it_interval = {},
                        .it_value = {.tv_sec = 0, .tv_nsec = time.count() * 1'000'000}};
  ::timerfd_settime(timer, 0, &when, nullptr);
  std::uint64_t count = 0;
  const int line = ::read(timer, &count, sizeof(count)) > 0 ? __LINE__ : 0;
  ::close(timer);
  return line;
}

[[gnu::noinline]] int in_condition(milliseconds time) {
  std::mutex mutex;
  std::condition_variable never;
  std::unique_lock lock(mutex);
  return never.wait_for(lock, time, [] { return false; }) ? 0 : __LINE__;
}

[[gnu::noinline]] int in_join(milliseconds time) {
  std::thread other([time] { std::this_thread::sleep_for(time); });
  other.join();
  return __LINE__ - 1;
}

}  // namespace

std::map<std::string, int> STEPSCOPE_WAITS(milliseconds time) {
  std::map<std::string, int> lines;
  lines["in_sleep"] = in_sleep(time);
  lines["in_poll"] = in_poll(time);
  lines["in_read"] = in_read(time);
  lines["in_condition"] = in_condition(time);
  lines["in_join"] = in_join(time);
  return lines;
}

}  // namespace test
