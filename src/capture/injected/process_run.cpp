#include "capture/injected/process_run.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "base/run_notes.h"
#include "base/text.h"
#include "capture/injected/data_writes.h"
#include "capture/injected/memory_entry_points.h"
#include "capture/injected/named_range.h"

namespace stepscope::injected {
namespace {

// Never destroyed: it is used during exit, and a forked child must leave its parent's alone.
constinit std::atomic<Process*> latest{nullptr};

/// A signal handler that calls exit() may have interrupted this thread while it held a lock.
void settle_at_exit() {
  attempt(own_process(), [](InjectedRun& run) {
    std::packaged_task<void()> settle([&run] { run.settle(); });
    const std::future<void> settled = settle.get_future();
    std::thread(std::move(settle)).detach();
    settled.wait_for(std::chrono::seconds(3));
  });
}

void tick_run(bool is_ending) {
  attempt(own_process(), [&](InjectedRun& run) { run.tick(is_ending); });
}

void prepare_for_cut(std::int64_t until_ns) {
  attempt(own_process(), [&](InjectedRun& run) {
    run.with_steps([&](StepFinder& steps) { steps.prepare_for_cut(until_ns); });
  });
}

RangeEnd begin_marker() {
  const std::int64_t start_ns = detail::Clock::calibrated().now();
  attempt(started_process(), [&](InjectedRun& run) {
    if (!run.has_steps()) {
      run.with_steps([&](StepFinder& steps) { steps.begin_first_marker(start_ns); });
    }
  });
  return [start_ns](bool /*is_on_other_thread*/) {
    attempt(started_process(), [&](InjectedRun& run) {
      run.with_steps([&](StepFinder& steps) {
        // Read under the lock, so that markers on several threads end in order.
        steps.end_marker({start_ns, detail::Clock::calibrated().now()});
      });
    });
  };
}

RangeEnd begin_request() {
  RangeEnd on_end;
  Process* process = started_process();
  attempt(process, [&](InjectedRun& run) {
    if (RequestFinder* requests = run.requests(); requests != nullptr && requests->is_running()) {
      on_end = [process, requests, request = requests->begin()](bool is_on_other_thread) {
        attempt(process == own_process() ? process : nullptr,
                [&](InjectedRun& /*run*/) { requests->end(request, is_on_other_thread); });
      };
    }
  });
  return on_end;
}

void watch_for_steps() {
  if (const Settings settings = read_settings(); !settings.request.empty()) {
    watch_named_range(settings.request, true, begin_request);
  } else if (!settings.step_marker.empty()) {
    watch_named_range(settings.step_marker, false, begin_marker);
  } else {
    prepare_for_data_writes();
  }
}

}  // namespace

Process* own_process() {
  Process* process = latest;
  return process != nullptr && process->fork_generation == detail::fork_generation() ? process
                                                                                     : nullptr;
}

Process* make_process() {
  if (Process* process = own_process()) [[likely]] {
    return process;
  }
  try {
    static std::once_flag prepared;
    std::call_once(prepared, [] {
      watch_for_steps();
      watch_for_uncaught_memory_errors();
    });
    auto made = std::make_unique<Process>(
        read_settings({.on_tick = tick_run, .before_cut = prepare_for_cut}));
    const std::scoped_lock lock(detail::fork_safe_mutex());
    if (own_process() == nullptr) {
      latest = made.release();
    }
    return latest;
  } catch (const std::exception& error) {
    refuse_process(error.what());
    return nullptr;
  }
}

Process* started_process() {
  Process* process = make_process();
  attempt(process, [](InjectedRun& run) { run.start(); });
  // Handlers run last to first, and the first start has added the one that stops the profiler.
  [[maybe_unused]] static const int registered = std::atexit(settle_at_exit);
  return process;
}

void give_up(Process& process, const std::exception& error) {
  process.has_failed = true;
  const std::string cause(detail::without_our_prefix(error.what()));
  if (process.run.has_steps()) {
    std::fprintf(stderr, "stepscope: %s\n", cause.c_str());
  } else {
    refuse_process(cause.c_str());
  }
}

}  // namespace stepscope::injected
