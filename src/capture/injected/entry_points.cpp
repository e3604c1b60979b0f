#include "capture/injected/entry_points.h"

#include <stepscope/scope.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "base/run_notes.h"
#include "base/text.h"
#include "capture/injected/injected_run.h"
#include "capture/injected/step_marker.h"
#include "capture/samples/child_sampler.h"
#include "capture/session/process.h"
#include "capture/session/process_exit.h"
#include "capture/session/session_samples.h"

namespace stepscope::injected {
namespace {

struct Process {
  std::uint32_t fork_generation = detail::fork_generation();
  InjectedRun run{read_settings()};
  std::atomic<bool> has_failed{false};
};

// Never destroyed: it is used during exit, and a forked child must leave its parent's alone.
constinit std::atomic<Process*> latest{nullptr};

/// Null in a forked child that has not made its own.
Process* own_process() {
  Process* process = latest;
  return process != nullptr && process->fork_generation == detail::fork_generation() ? process
                                                                                     : nullptr;
}

std::string cause_of(const std::exception& error) {
  return std::string(detail::without_our_prefix(error.what()));
}

/// The program did not ask for a profiler, so nothing may be thrown at it.
void attempt(Process* process, const auto& action) noexcept {
  if (process == nullptr || process->has_failed) {
    return;
  }
  try {
    action(process->run);
  } catch (const std::exception& error) {
    process->has_failed = true;
    if (process->run.has_steps()) {
      std::fprintf(stderr, "stepscope: %s\n", cause_of(error).c_str());
    } else {
      refuse_process(cause_of(error).c_str());
    }
  }
}

/// A signal handler that calls exit() may have interrupted this thread while it held a lock.
void settle_at_exit() {
  attempt(own_process(), [](InjectedRun& run) {
    std::packaged_task<void()> settle([&run] { run.settle(); });
    const std::future<void> settled = settle.get_future();
    std::thread(std::move(settle)).detach();
    settled.wait_for(std::chrono::seconds(3));
  });
}

Process* make_process();

/// Does what may start the profiler.
void attempt_with_start(const auto& action) noexcept {
  attempt(make_process(), action);
  // Handlers run last to first, and the first start has added the one that stops the profiler.
  [[maybe_unused]] static const int registered = std::atexit(settle_at_exit);
}

void end_marked_step() {
  attempt_with_start([](InjectedRun& run) { run.end_step(); });
}

void prepare_once() {
  if (const std::string marker = read_settings().step_marker; !marker.empty()) {
    watch_step_marker(marker, end_marked_step);
  }
}

Process* make_process() {
  if (Process* process = own_process()) [[likely]] {
    return process;
  }
  try {
    static std::once_flag prepared;
    std::call_once(prepared, prepare_once);
    auto made = std::make_unique<Process>();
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

}  // namespace
}  // namespace stepscope::injected

using stepscope::injected::attempt;
using stepscope::injected::attempt_with_start;
using stepscope::injected::InjectedRun;
using stepscope::injected::make_process;
using stepscope::injected::own_process;

void stepscope_injected_start() {
  attempt_with_start([](InjectedRun& run) { run.start(); });
}

void stepscope_injected_start_as_rank(int rank, const char* info) {
  attempt_with_start([&](InjectedRun& run) { run.start_as_rank(rank, info); });
}

void stepscope_injected_finish() {
  stepscope::detail::stop_child_sampler();
  attempt(own_process(), [](InjectedRun& run) {
    stepscope::detail::note_process_exit();
    run.settle();
    run.stop();
  });
}

void stepscope_injected_report_exception() {
  attempt(own_process(), [](InjectedRun& run) { run.report_exception(); });
}

void stepscope_injected_work_for(int parent) {
  attempt(make_process(), [&](InjectedRun& run) {
    run.stop();
    stepscope::detail::sample_for_parent(stepscope::injected::read_settings().options, parent);
  });
}

void stepscope_injected_begin_update() {
  attempt(own_process(), [](InjectedRun& run) { run.begin_update(); });
}

void stepscope_injected_end_update(const void* optimizer) {
  attempt_with_start([&](InjectedRun& run) { run.end_update(optimizer); });
}

void* stepscope_injected_begin_compilation() {
  stepscope::Scope* scope = nullptr;
  attempt(own_process(), [&](InjectedRun& /*run*/) {
    scope = new stepscope::Scope(stepscope::Scope::compilation());
  });
  return scope;
}

void stepscope_injected_end_compilation(void* compilation) {
  delete static_cast<stepscope::Scope*>(compilation);
}
