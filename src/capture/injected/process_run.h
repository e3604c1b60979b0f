#pragma once

#include <atomic>
#include <exception>

#include "capture/injected/injected_run.h"
#include "capture/session/process.h"

// The one run of this process. The program did not ask for a profiler, so nothing may be thrown at
// it.

namespace stepscope::injected {

struct Process {
  explicit Process(Settings settings) : run(std::move(settings)) {}

  std::uint32_t fork_generation = detail::fork_generation();
  InjectedRun run;
  std::atomic<bool> has_failed{false};
};

/// Null in a forked child that has not made its own.
Process* own_process();
/// Makes one if need be, which does not start its run. Null on failure.
Process* make_process();
/// The same, with its run started. A forked child waits with this until it is seen to train or
/// serve.
Process* started_process();

void give_up(Process& process, const std::exception& error);

void attempt(Process* process, const auto& action) noexcept {
  if (process == nullptr || process->has_failed) {
    return;
  }
  try {
    action(process->run);
  } catch (const std::exception& error) {
    give_up(*process, error);
  }
}

}  // namespace stepscope::injected
