// Runs with a flight recorder that stall, die, hang or fork. Usage: always_on NAME FOLDER

#include <stepscope/stepscope.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <ranges>
#include <stdexcept>
#include <string>
#include <thread>

#include "support/workloads.h"

namespace {

using namespace stepscope;
using namespace std::chrono_literals;
using Body = std::function<void(int)>;

constexpr int kEndless = 100'000'000;

class Job {
 public:
  explicit Job(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// A busy test machine's own pauses are shorter than `min_extra_time`.
  Job& with_recorder(std::size_t ring_bytes = FlightRecorderOptions().ring_bytes,
                     const char* operators = "always") {
    loop_.add<FlightRecorderHook>(FlightRecorderOptions{.output_dir = folder_,
                                                        .ring_bytes = ring_bytes,
                                                        .min_extra_time = 600ms,
                                                        .min_interval = 0s,
                                                        .max_incidents = 3,
                                                        .worker_name = "w",
                                                        .operators = operators});
    return *this;
  }

  Job& with_profiler(ProfilingOptions options) {
    options.output_dir = folder_;
    options.worker_name = "w";
    loop_.add<ProfilingHook>(options);
    return *this;
  }

  /// Each step runs 50 adds, then `body` as the kernel of "test::kernel". A file named "stop" in
  /// the folder ends the run.
  void train(int steps, const Body& body) {
    for (const int step : loop_.epoch(std::views::iota(0, steps))) {
      const auto phase = loop_.phase("forward");
      test::run_adds(50);
      test::run_op("test::kernel", 7, [&] { body(step); });
      if (step == 20) {
        std::cout << "training\n" << std::flush;
      }
      if (std::filesystem::exists(folder_ / "stop")) {
        break;
      }
    }
    loop_.finish();
  }

  void log(double loss) { loop_.log("loss", loss); }

 private:
  std::filesystem::path folder_;
  Loop loop_;
};

Body in_step(int wanted, const std::function<void()>& action) {
  return [=](int step) { step == wanted ? action() : void(); };
}

void hang() {
  std::thread([] {
    test::run_op("test::lock", 3, [] {
      std::cout << "hanging\n" << std::flush;
      std::this_thread::sleep_for(5min);
    });
  }).join();
}

void pace(int /*step*/) {
  std::this_thread::sleep_for(2ms);
}

void fork_worker(int step) {
  const pid_t pid = fork();
  if (pid == 0) {
    alarm(60);  // A hang becomes a failure.
    test::run_muls(100);
    step % 2 == 0 ? _exit(0) : std::exit(0);
  }
  int status = 0;
  if (waitpid(pid, &status, 0) != pid || status != 0) {
    throw std::runtime_error("a child ended with status " + std::to_string(status));
  }
}

/// Traces, summaries and incidents are being written whenever it is killed.
void write_all_the_time(Job& job) {
  job.with_recorder(std::size_t{256} << 10U).with_profiler({.max_disk_bytes = 100'000});
  job.train(kEndless, [&](int step) { job.log(step % 40 == 1 ? NAN : 1); });
}

void fork_then_die(Job& job) {
  job.with_recorder().train(9, [](int step) { step < 8 ? fork_worker(step) : std::abort(); });
}

void fork_and_carry_on(Job& job) {
  job.with_recorder().train(9, [](int step) {
    if (step == 2 && fork() != 0) {
      int status = 0;
      wait(&status);
      status == 0 ? std::abort() : _exit(1);
    }
  });
}

void fill_the_disk(Job& job) {
  const rlimit limit{.rlim_cur = 20'000, .rlim_max = 20'000};
  setrlimit(RLIMIT_FSIZE, &limit);
  job.with_recorder().train(30, [](int) {});
}

void wait_after_219_steps(Job& job) {
  job.with_profiler({}).train(kEndless, [](int step) {
    if (step == 219) {
      std::cout << "waiting\n" << std::flush;
      std::this_thread::sleep_for(5min);
    }
  });
}

/// A file named "nan" in the working folder makes one incident. Its threads block every signal, as
/// those of a program do that leaves signals to one thread.
void record_with_signals_blocked(Job& job) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  job.with_recorder().train(kEndless, [&](int step) {
    job.log(std::filesystem::remove("nan") ? NAN : 1);
    std::thread([] { test::run_muls(1); }).join();
    pace(step);
  });
}

void touch_own_truncated_file() {
  const int file = memfd_create("empty", 0);
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file, 0)) = 1;
}

void handle_own_bus_error(Job& job) {
  std::signal(SIGBUS, [](int) { _exit(7); });
  job.with_recorder().train(9, in_step(5, touch_own_truncated_file));
}

void run(const std::string& name, Job& job) {
  const std::map<std::string, Body> bodies{
      {"steady", [](int) {}},
      {"stall", in_step(321, [] { std::this_thread::sleep_for(1s); })},
      {"segfault", in_step(42, [] { raise(SIGSEGV); })},
      {"abort", in_step(42, [] { std::abort(); })},
      {"bus-error", in_step(42, touch_own_truncated_file)},
      {"hang", in_step(12, hang)}};
  const std::map<std::string, std::function<void(Job&)>> jobs{
      {"default-stall",
       [&](Job& usual) {
         usual.with_recorder(FlightRecorderOptions().ring_bytes, "auto")
             .train(500, bodies.at("stall"));
       }},
      {"writing", write_all_the_time},
      {"forks", fork_then_die},
      {"fork-and-carry-on", fork_and_carry_on},
      {"full", fill_the_disk},
      {"219", wait_after_219_steps},
      {"signals-blocked", record_with_signals_blocked},
      {"own-handler", handle_own_bus_error},
      {"throw",
       [](Job& failing) {
         failing.with_profiler({}).train(kEndless,
                                         in_step(30, [] { throw std::runtime_error("no"); }));
       }},
      {"paced-profiler", [](Job& paced) { paced.with_profiler({}).train(kEndless, pace); }},
      {"paced-every-trace",
       [](Job& paced) { paced.with_profiler({.thin_traces = false}).train(kEndless, pace); }},
      {"paced-recorder", [](Job& paced) { paced.with_recorder().train(kEndless, pace); }},
      {"paced-budget", [](Job& paced) {
         paced.with_profiler({.trace_per = TracePer::none, .overhead_budget = 0.01})
             .train(kEndless, pace);
       }}};
  bodies.contains(name) ? job.with_recorder().train(500, bodies.at(name)) : jobs.at(name)(job);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) {
      throw std::invalid_argument("usage: always_on NAME FOLDER");
    }
    const rlimit no_core_files{};
    setrlimit(RLIMIT_CORE, &no_core_files);
    Job job(argv[2]);
    run(argv[1], job);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
