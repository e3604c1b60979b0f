#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <latch>
#include <set>
#include <thread>

#include "capture/samples/waits.h"
#include "support/profiling.h"
#include "support/trace_files.h"

namespace {

using namespace stepscope;
using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

std::chrono::nanoseconds own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

constexpr int kSpinLine = __LINE__ + 3;
[[gnu::always_inline]] inline void spin_a_little(volatile double& sum) {
  // clang-format off
  for (int round = 0; round < 20'000; ++round) { sum = sum * 0.5 + 1; }
  // clang-format on
}

[[gnu::noinline]] void spin(std::chrono::nanoseconds time) {
  volatile double sum = 0;
  for (const auto end = own_cpu_time() + time; own_cpu_time() < end;) {
    spin_a_little(sum);
  }
}

LineRow row_at(const std::vector<LineRow>& rows, int line,
               std::string_view file = "sampler_test.cpp") {
  const auto row = std::ranges::find_if(rows, [&](const LineRow& each) {
    return each.location.line == line && each.location.file.ends_with(file);
  });
  return row != rows.end() ? *row : LineRow{};
}

std::size_t count_timers() {
  std::ifstream file("/proc/self/timers");
  return static_cast<std::size_t>(std::count(std::istream_iterator<std::string>(file), {}, "ID:"));
}

std::vector<void (*)(int)> all_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

// ThreadSanitizer delays a signal until the thread's next call to the C library.
#if defined(__has_feature)
constexpr bool kSignalsAreLate = __has_feature(thread_sanitizer);
constexpr bool kIsSanitized = kSignalsAreLate || __has_feature(address_sanitizer);
#else
constexpr bool kSignalsAreLate = false;
constexpr bool kIsSanitized = false;
#endif
// Sanitizers make samples dear, so the sampler takes too few to measure a short stretch.
constexpr bool kSamplesAreFew = kIsSanitized;

TEST_CASE("an inlined line is named on any thread, and idle threads do not drown it") {
  constexpr int kIdle = 20;
  const Profile profile = test::profile_of([] {
    std::latch done(1);
    std::vector<std::jthread> pool(kIdle);
    std::ranges::generate(pool, [&] { return std::jthread([&] { done.wait(); }); });
    const std::jthread other([] { spin(400ms); });
    spin(400ms);
    done.count_down();
  });
  const Lines lines = profile.lines();
  INFO(lines.table());
  CHECK(lines.sampled);
  REQUIRE_FALSE(lines.rows.empty());
  if (!kSignalsAreLate) {
    CHECK(lines.rows[0].location.line == kSpinLine);
    CHECK_THAT(lines.rows[0].location.function, ContainsSubstring("spin_a_little"));
    CHECK((kSamplesAreFew || lines.rows[0].running_us > 500'000));
    CHECK(lines.unrooted <= lines.samples / 50);
    CHECK_THAT(folded_stacks(profile), ContainsSubstring("):_spin;"));
  }
  CHECK_FALSE(lines.idle_rows.empty());
}

TEST_CASE("five kinds of wait are named, in optimised and unoptimised code") {
  const auto wait = GENERATE(test::wait_optimised, test::wait_unoptimised);
  std::map<std::string, int> waits;
  const Lines lines = test::profile_of([&] { waits = wait(200ms); }).lines();
  INFO(lines.table({.row_limit = -1}));
  for (const auto& [function, line] : waits) {
    const LineRow row = row_at(lines.rows, line, "waits.cpp");
    if (kSamplesAreFew && row.samples == 0) {
      continue;
    }
    CHECK_THAT(row.location.function, ContainsSubstring(function));
    CHECK(row.waiting_us > row.running_us);
  }
  CHECK(lines.unrooted <= lines.samples / 20);
}

/// Makes the calling function keep a frame pointer, as all do in a debug build.
[[gnu::always_inline]] inline void keep_frame(const void* locals = nullptr) {
  asm volatile("" : : "r"(locals), "r"(__builtin_frame_address(0)) : "memory");
}

template <int kDepth>
[[gnu::noinline]] void finished_call() {
  if constexpr (kDepth > 0) {
    finished_call<kDepth - 1>();
  }
  keep_frame();
}

template <std::size_t kBytes>
[[gnu::noinline]] void wait_above_buffer() {
  std::array<char, kBytes> buffer;  // NOLINT(*-member-init): it keeps what earlier calls left.
  ::poll(nullptr, 0, 200);
  keep_frame(buffer.data());
}

TEST_CASE("the return addresses that finished calls left in a buffer are no part of a stack") {
  void (*const volatile wait)() = GENERATE(&wait_above_buffer<64>, &wait_above_buffer<128>,
                                           &wait_above_buffer<1024>, &wait_above_buffer<6000>);
  const std::string stacks = folded_stacks(test::profile_of([&] {
    finished_call<8>();
    wait();
    keep_frame();
  }));
  CHECK_THAT(stacks, ContainsSubstring("wait_above_buffer"));
  CHECK_THAT(stacks, !ContainsSubstring("finished_call"));
}

TEST_CASE("a range's running and waiting are shown apart") {
  const Lines lines = test::profile_of([] {
                        const Scope both("both");
                        spin(200ms);
                        const Scope inner("sleeps");
                        std::this_thread::sleep_for(200ms);
                      }).lines();
  INFO(lines.table());
  CHECK((kSamplesAreFew || lines.ranges.size() == 2));
  for (const RangeTime& range : lines.ranges) {
    CHECK((range.waiting_us > range.running_us) == (range.name == "sleeps"));
  }
}

TEST_CASE("no sleep or poll is cut short") {
  int interrupted = 0;
  const Profile profile = test::profile_of(
      [&] {
        for (int round = 0; round < 300; ++round) {
          spin(700us);
          interrupted += ::usleep(300) != 0 ? 1 : 0;
          interrupted += ::poll(nullptr, 0, 1) != 0 ? 1 : 0;
        }
      },
      {.sample_rate = 1000});
  CHECK(interrupted == 0);
  CHECK(profile.lines().samples > 10);
}

TEST_CASE("it leaves no handler or timer, and gives way to the program's own") {
  static std::atomic<int> calls = 0;
  const auto count = +[](int /*signal*/) { ++calls; };
  const auto handlers = all_handlers();
  const std::size_t timers = count_timers();
  test::profile_of([] { spin(50ms); });
  CHECK(all_handlers() == handlers);
  CHECK(count_timers() == timers);

  std::signal(SIGURG, count);
  CHECK(test::profile_of([] { spin(200ms); }).lines().samples > (kSamplesAreFew ? 0 : 3));
  CHECK(calls == 0);
  CHECK(std::signal(SIGURG, SIG_DFL) == count);

  const Lines lines = test::profile_of([&] {
                        spin(50ms);
                        std::signal(SIGURG, count);
                        std::this_thread::sleep_for(700ms);
                        calls = 0;
                        spin(300ms);
                      }).lines();
  CHECK(calls == 0);
  CHECK((kSamplesAreFew || row_at(lines.rows, kSpinLine).running_us > 150'000));
  CHECK(std::signal(SIGURG, SIG_DFL) == count);
  CHECK(all_handlers() == handlers);
}

TEST_CASE("a thread that blocks signals is sent none, and its time is counted") {
  bool is_pending = true;
  const Lines lines = test::profile_of([&] {
                        sigset_t all;
                        sigset_t before;
                        sigfillset(&all);
                        pthread_sigmask(SIG_BLOCK, &all, &before);
                        std::thread blocking([&] {
                          spin(400ms);
                          sigset_t pending;
                          sigpending(&pending);
                          is_pending = sigismember(&pending, SIGURG) == 1;
                        });
                        pthread_sigmask(SIG_SETMASK, &before, nullptr);
                        blocking.join();
                      }).lines();
  CHECK_FALSE(is_pending);
  CHECK(lines.without_line_us > 200'000);
}

TEST_CASE("the time of threads that end at once is counted") {
  const Lines lines = test::profile_of([] {
                        for (int count = 0; count < 100; ++count) {
                          std::thread([] { spin(4ms); }).join();
                        }
                      }).lines();
  double running_us = lines.without_line_us;
  for (const LineRow& row : lines.rows) {
    running_us += row.running_us;
  }
  INFO(lines.table());
  CHECK(running_us > 300'000);
}

TEST_CASE("it walks through generated code that has ruined the frame pointer") {
  // push rbp; mov rbp, rdi; loop: dec rbp; jnz loop; pop rbp; ret
  constexpr std::array<unsigned char, 11> kCountDown{0x55, 0x48, 0x89, 0xFD, 0x48, 0xFF,
                                                     0xCD, 0x75, 0xFB, 0x5D, 0xC3};
  auto* page = static_cast<char*>(::mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(page + 64, kCountDown.data(), kCountDown.size());
  const auto count_down = reinterpret_cast<void (*)(long)>(page + 64);
  const int line = __LINE__ + 3;
  const Lines lines = test::profile_of([&] {
                        for (const auto end = own_cpu_time() + 300ms; own_cpu_time() < end;) {
                          count_down(10'000'000);
                        }
                      }).lines();
  ::munmap(page, 4096);
  INFO(lines.table());
  CHECK((kSignalsAreLate || row_at(lines.rows, line).callee == "[generated code]"));
  CHECK((kSignalsAreLate || lines.unrooted <= 1));  // Another thread may be caught as it starts.
}

TEST_CASE("a forked child is sampled into the parent's profile") {
  if (kIsSanitized) {
    SKIP("sanitizers allow no thread in a forked child");
  }
  const Lines lines = test::profile_of([] {
                        const pid_t child = ::fork();
                        if (child == 0) {
                          spin(800ms);
                          ::_exit(0);
                        }
                        ::waitpid(child, nullptr, 0);
                      }).lines();
  INFO(lines.table());
  CHECK(row_at(lines.rows, kSpinLine).running_us > 300'000);
}

TEST_CASE("a forked child ends when its own last thread does") {
  if (kIsSanitized) {
    SKIP("sanitizers allow no thread in a forked child");
  }
  pid_t child = 0;
  bool has_ended = false;
  test::profile_of([&] {
    std::thread([&] {
      child = ::fork();
      if (child == 0) {
        spin(50ms);
      }
    }).join();
    for (int round = 0; round < 2000 && !has_ended; ++round) {
      std::this_thread::sleep_for(10ms);
      has_ended = ::waitpid(child, nullptr, WNOHANG) == child;
    }
  });
  if (!has_ended) {
    ::kill(child, SIGKILL);
  }
  CHECK(has_ended);
}

TEST_CASE("running out of descriptors for a while adds no time") {
  if (kIsSanitized) {
    SKIP("sanitizers need descriptors themselves");
  }
  // Symbols are read now, and the thread gets time that is not the profile's.
  test::profile_of([] { spin(500ms); });
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const auto before = own_cpu_time();
  const Lines lines = test::profile_of([&] {
                        spin(100ms);
                        const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
                        ::setrlimit(RLIMIT_NOFILE, &none);
                        spin(200ms);
                        ::setrlimit(RLIMIT_NOFILE, &usual);
                        spin(200ms);
                      }).lines();
  const std::chrono::duration<double, std::micro> spent = own_cpu_time() - before;
  CHECK(row_at(lines.rows, kSpinLine).running_us < 1.4 * spent.count());
}

TEST_CASE("a sample rate of 0 takes none, and a bad one is refused") {
  const Lines lines = test::profile_of([] { spin(50ms); }, {.sample_rate = 0}).lines();
  CHECK(lines.samples == 0);
  CHECK_THAT(lines.warnings.at(0), ContainsSubstring("sample_rate"));
  CHECK_THROWS_WITH(Profiler({.sample_rate = -1}), ContainsSubstring("sample_rate is -1"));
}

std::multiset<std::pair<std::string, std::int64_t>> call_lines(const Profile& profile) {
  std::multiset<std::pair<std::string, std::int64_t>> lines;
  for (const KeyAverage& row : profile.key_averages({.group_by_line = true})) {
    if (row.location && row.location->file.ends_with("sampler_test.cpp")) {
      lines.emplace(row.key, row.location->line);
    }
  }
  return lines;
}

TEST_CASE("with_stack gives each call its line, which its children and backward node inherit") {
  const test::ScratchFolder folder;
  const at::Tensor weight = at::ones({8, 8}).requires_grad_();
  const int line = __LINE__ + 3;
  const Profile profile = test::profile_of(
      [&] {
        const at::Tensor first = at::mm(weight, weight);
        const at::Tensor second = at::mm(first, weight);
        second.clone().sum().backward();
      },
      {.profile_memory = true, .with_stack = true, .output_dir = folder.path()});
  const auto lines = call_lines(profile);
  INFO(profile.key_averages({.group_by_line = true}).table());
  CHECK(lines.count({"aten::mm", line}) == 1);
  CHECK(lines.count({"aten::mm", line + 1}) == 1);
  CHECK(lines.count({"MmBackward0", line}) == 1);
  CHECK(lines.count({"MmBackward0", line + 1}) == 1);
  CHECK(lines.count({"aten::copy_", line + 2}) == 1);
  std::int64_t cloned_bytes = 0;
  for (const KeyAverage& row : profile.key_averages({.group_by_stack_n = 1})) {
    if (row.key == "aten::clone" &&
        row.stack.at(0).find("(" + std::to_string(line + 2) + "): ") != std::string::npos) {
      cloned_bytes += row.allocated_bytes;
    }
  }
  CHECK(cloned_bytes >= 256);
  CHECK(call_lines(load(folder.path())) == lines);
  CHECK(call_lines(load(folder / "traces")) == lines);
  CHECK_THROWS_WITH(Profiler({.with_stack = true, .engine = Engine::kineto}),
                    ContainsSubstring("Engine::native"));
}

}  // namespace
