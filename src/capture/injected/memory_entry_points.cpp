#include "capture/injected/memory_entry_points.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <future>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "capture/flight/memory_failure.h"
#include "capture/injected/entry_points.h"
#include "capture/injected/process_run.h"
#include "capture/models/optimizer_tensors.h"
#include "capture/operators/allocator_watch.h"
#include "capture/stacks/own_stack.h"
#include "flight/out_of_memory.h"

namespace stepscope::injected {
namespace {

constinit std::terminate_handler next_terminate_handler = nullptr;

/// Memory is short, and our own lack of it must not change how the program ends.
void tell_of_memory_failure(const auto& action) noexcept try {
  if (Process* process = own_process(); process != nullptr && !process->has_failed) {
    if (MemoryIncidents* incidents = process->run.memory_incidents()) {
      action(*incidents);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "stepscope: the lack of memory is not saved: %s\n", error.what());
}

/// The process is about to abort, so its summary is saved too.
void save_last_words(MemoryFailure failure, const detail::LazyCallSite& site) {
  failure.location = site.get().location;
  tell_of_memory_failure([&](MemoryIncidents& incidents) { incidents.report_uncaught(failure); });
  const std::string frames = failure.location ? detail::frame_text(*failure.location) + '\n' : "";
  stepscope_injected_report_exception(failure.error.substr(0, failure.error.find('\n')).c_str(),
                                      frames.c_str());
  stepscope_injected_finish();
}

/// Nothing has been unwound yet, so the stack still shows the line that threw. This thread may hold
/// one of our locks, so another does the saving, and is given up on if it gets stuck.
[[noreturn]] void save_memory_error_and_terminate() {
  tell_of_memory_failure([](MemoryIncidents& /*incidents*/) {
    const std::exception_ptr exception = std::current_exception();
    if (auto failure = exception ? detail::memory_failure_in(exception) : std::nullopt) {
      std::packaged_task<void()> save(
          [failure = *std::move(failure), site = detail::own_call_site()] {
            save_last_words(failure, *site);
          });
      const std::future<void> saved = save.get_future();
      std::thread(std::move(save)).detach();
      saved.wait_for(std::chrono::seconds(10));
    }
  });
  if (next_terminate_handler != nullptr) {
    next_terminate_handler();
  }
  std::abort();
}

}  // namespace

void note_optimizer(const void* optimizer) noexcept {
  if (stepscope_injected_follows_memory()) {
    attempt(own_process(), [&](InjectedRun& run) {
      run.with_profiler([&](Profiler& profiler) {
        profiler.note_tensors(detail::tensors_of_optimizer(optimizer));
      });
    });
  }
}

void watch_for_uncaught_memory_errors() {
  next_terminate_handler = std::set_terminate(save_memory_error_and_terminate);
}

}  // namespace stepscope::injected

bool stepscope_injected_follows_memory() {
  const stepscope::injected::Process* process = stepscope::injected::own_process();
  return process != nullptr && process->run.follows_memory();
}

void stepscope_injected_note_tensors(const std::uintptr_t* words, std::size_t count) {
  using namespace stepscope::injected;
  attempt(own_process(), [&](InjectedRun& run) {
    run.with_profiler([&](stepscope::Profiler& profiler) {
      profiler.note_tensors(stepscope::training_tensors_in(std::span(words, count)));
    });
  });
}

void stepscope_injected_note_refusal(std::size_t bytes) {
  stepscope::injected::tell_of_memory_failure(
      [bytes](stepscope::injected::MemoryIncidents& incidents) {
        // The watch itself hears of the failure only after this call.
        stepscope::detail::AllocatorWatch::report_refusal(bytes);
        incidents.note_refusal(bytes);
      });
}

int stepscope_injected_is_out_of_memory(const char* error) {
  if (!stepscope::detail::says_out_of_memory(error)) {
    return 0;
  }
  return stepscope::detail::is_of_device(error) ? 2 : 1;
}

void stepscope_injected_report_out_of_memory(const char* error, const char* traceback,
                                             const char* tensors) {
  stepscope::injected::tell_of_memory_failure([&](stepscope::injected::MemoryIncidents& incidents) {
    incidents.report_uncaught({.error = error, .traceback = traceback, .tensors = tensors});
  });
}
