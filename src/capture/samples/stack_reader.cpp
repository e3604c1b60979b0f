#include "capture/samples/stack_reader.h"

#include <mutex>
#include <optional>

#include "base/clock.h"
#include "capture/stacks/loaded_code.h"
#include "capture/stacks/stack_locks.h"

namespace stepscope::detail {

std::shared_ptr<const RawStack> walked(Interruption& copy) {
  const auto stack = std::make_shared<RawStack>();
  stack->native.reserve(64);
  const std::scoped_lock lock(code_mutex());
  refresh_loaded_code();
  stack->is_rooted = walk_native_stack(copy.registers, copy.memory, stack->native);
  stack->python = copy.python.frames();
  return stack;
}

std::shared_ptr<const RawStack> StackReader::read_waiting(pid_t thread) {
  constexpr std::int64_t kTrustedNs = 1'000'000'000;
  const std::optional<std::int64_t> before_ns = cpu_ns_of_thread(thread);
  const std::optional<Registers> place = waiting_place_of(thread);
  if (!place) {
    return nullptr;
  }
  Interruption& copy = *scratch_;
  copy.memory.reset(own_thread_id());
  if (const std::int64_t now_ns = Clock::steady_now();
      python_runtime() != nullptr &&
      now_ns - python_threads_ns_ >
          (python_threads_.contains(thread) ? kTrustedNs : kTrustedNs / 10)) {
    python_threads_ = find_python_threads(copy.memory);
    python_threads_ns_ = now_ns;
  }
  const auto state = python_threads_.find(thread);
  copy.registers = *place;
  copy.python.take(state != python_threads_.end() ? state->second : 0, copy.memory);
  std::shared_ptr<const RawStack> stack = walked(copy);
  // If it has run meanwhile, the stack may be a mixture of two.
  return before_ns && cpu_ns_of_thread(thread) == before_ns ? stack : nullptr;
}

std::shared_ptr<const RawStack> StackReader::read_running(pid_t thread) {
  constexpr std::int64_t kTrustedNs = 2'000'000'000;
  if (const std::int64_t now_ns = Clock::steady_now();
      thread != inspected_ || now_ns - inspected_ns_ > kTrustedNs) {
    status_ = status_of_thread(thread);
    inspected_ = thread;
    inspected_ns_ = now_ns;
  }
  std::shared_ptr<const RawStack> stack;
  SampleSignal::interrupt(thread, status_, [&](Interruption& copy) {
    copy.memory.read_as(own_thread_id());
    stack = walked(copy);
  });
  return stack;
}

}  // namespace stepscope::detail
