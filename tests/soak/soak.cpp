// Starts and stops profilers under eight threads, new shapes and forks, and checks every count.
// Meanwhile another thread does all that a sampler could trip over.
// Usage: soak SECONDS

#include <dlfcn.h>
#include <stepscope/stepscope.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <ranges>
#include <stdexcept>
#include <thread>

#include "support/trace_files.h"
#include "support/workloads.h"

namespace {

using namespace stepscope;
using namespace std::chrono_literals;

constexpr int kThreads = 8;
constexpr int kSteps = 6;
constexpr int kAddsPerThread = 20;
constexpr int kShapesPerThread = 4;

void require(bool holds, const std::string& problem) {
  if (!holds) {
    throw std::runtime_error(problem);
  }
}

/// Threads that add when asked, which is counted, and multiply at other times, which races with
/// every start, step, stop and fork.
class Workers {
 public:
  Workers() {
    std::ranges::generate(threads_, [this] {
      return std::jthread([this](const std::stop_token& stop) { work(stop); });
    });
  }

  void add() {
    ++orders_;
    done_.arrive_and_wait();
  }

 private:
  void work(const std::stop_token& stop) {
    for (std::int64_t taken = 0; !stop.stop_requested();) {
      if (taken == orders_) {
        const Scope scope("between");
        test::run_muls(3);
        std::this_thread::sleep_for(300us);
        continue;
      }
      ++taken;
      for (int shape = 0; shape < kShapesPerThread; ++shape) {
        test::run_adds(kAddsPerThread / kShapesPerThread, 1 + (next_length_++ % 20'011));
      }
      done_.arrive_and_wait();
    }
  }

  static inline std::atomic<std::int64_t> next_length_ = 0;
  std::atomic<std::int64_t> orders_ = 0;
  std::barrier<> done_{kThreads + 1};
  std::array<std::jthread, kThreads> threads_;
};

/// Loads and unloads a library, throws, allocates, and starts threads that end at once.
void make_trouble(const std::stop_token& stop) {
  for (std::size_t round = 0; !stop.stop_requested(); ++round) {
    const auto start = std::chrono::steady_clock::now();
    if (void* library = dlopen("libresolv.so.2", RTLD_NOW)) {
      dlclose(library);
    }
    try {
      throw std::runtime_error(std::string(1 + (round * 7919 % 300'000), 'x'));
    } catch (const std::runtime_error& error) {
      std::thread([size = std::strlen(error.what())] {
        test::run_muls(1 + static_cast<int>(size % 50));
      }).join();
    }
    // Under a sanitizer, all of that is slow, and holds up the other threads.
    std::this_thread::sleep_for(8 * (std::chrono::steady_clock::now() - start));
  }
}

void fork_a_worker() {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A hang becomes a failure.
    test::run_adds(100);
    _exit(0);
  }
  int status = 0;
  const bool ended = waitpid(child, &status, 0) == child;
  require(ended && status == 0, "a child ended with status " + std::to_string(status));
}

std::int64_t adds_in(const Profile& profile) {
  const KeyAverages rows = profile.key_averages();
  const auto row = std::ranges::find(rows, "aten::add", &KeyAverage::key);
  return row == rows.end() ? 0 : row->count;
}

/// The round's number picks its options, so that every combination comes up.
void run_round(std::int64_t round, Workers& workers) {
  const test::ScratchFolder folder;
  const bool writes = round % 3 == 0;
  const bool is_scheduled = round % 2 == 0;
  ProfilingOptions options{.profile_memory = round % 5 < 2,
                           .with_flops = round % 7 < 3,
                           .with_stack = round % 29 < 9,
                           .output_dir = writes ? folder.path() : "",
                           .gzip = writes && round % 11 < 5,
                           .with_modules = round % 13 < 6,
                           .sample_rate = 1000};
  if (is_scheduled) {
    options.schedule = Schedule{.wait = 1, .active = 2};
  }
  if (round % 23 < 8) {
    options.max_keys = 50;
  }
  Loop loop;
  const auto& profiler = loop.add<ProfilingHook>(options);
  if (round % 17 < 4) {
    loop.add<FlightRecorderHook>(FlightRecorderOptions{
        .output_dir = folder.path(), .ring_bytes = std::size_t{1} << 20U, .min_extra_time = 1h});
  }
  for (const int step : loop.epoch(std::views::iota(0, kSteps))) {
    const Scope scope("round " + std::to_string(round));
    workers.add();
    if (round % 31 == 0) {
      std::this_thread::sleep_for(30ms);  // Long enough for many samples.
    }
    if (step == 2 && round % 19 < 4) {
      fork_a_worker();
    }
  }
  loop.finish();

  const std::int64_t due = std::int64_t{is_scheduled ? 4 : kSteps} * kThreads * kAddsPerThread;
  const auto check = [&](std::int64_t adds, const std::string& where) {
    require(adds == due, "round " + std::to_string(round) + " has " + std::to_string(adds) +
                             " adds in " + where + ", not " + std::to_string(due));
  };
  check(adds_in(profiler.profile()), "its table");
  check(std::ranges::count(profiler.events(), "aten::add", &Event::name), "its events");
  if (writes) {
    check(adds_in(load(folder.path())), "its summary");
    check(adds_in(load(folder / "traces")), "its traces");
  }
}

double resident_mb() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

std::ptrdiff_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

void soak(std::chrono::duration<double> length) {
  constexpr int kParts = 10;
  constexpr int kRoundsPerCrew = 25;
  const auto start = std::chrono::steady_clock::now();
  const std::jthread trouble(make_trouble);
  std::int64_t round = 0;
  std::printf("%8s %10s %12s %11s\n", "seconds", "starts", "resident MB", "open files");
  for (int part = 1; part <= kParts; ++part) {
    while (std::chrono::steady_clock::now() - start < length * part / kParts) {
      Workers workers;
      for (int count = 0; count < kRoundsPerCrew; ++count) {
        run_round(round++, workers);
      }
    }
    std::printf("%8.0f %10lld %12.1f %11td\n", length.count() * part / kParts,
                static_cast<long long>(round), resident_mb(), open_files());
    std::fflush(stdout);
  }
  std::printf("every count was exact\n");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    char* rest = nullptr;
    const double seconds = argc == 2 ? std::strtod(argv[1], &rest) : 0;
    require(seconds > 0 && *rest == '\0', "give the number of seconds to run for");
    soak(std::chrono::duration<double>(seconds));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "soak: %s\n", error.what());
    return 1;
  }
}
