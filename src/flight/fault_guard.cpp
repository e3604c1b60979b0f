#include "flight/fault_guard.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <stdexcept>
#include <utility>

namespace stepscope::detail {

/// The signal handler reads these, so they have no lock.
struct GuardedMapping {
  std::atomic<pid_t> process{0};  ///< A forked child has none of its parent's mappings.
  std::atomic<char*> start{nullptr};
  std::atomic<std::size_t> size{0};
  std::atomic<int> descriptor{-1};  ///< -1 once detached.

  [[nodiscard]] bool is_in_use() const { return process == ::getpid() && start != nullptr; }

  [[nodiscard]] bool holds(const void* address) const {
    // An address before the start wraps round to a large offset.
    return reinterpret_cast<std::uintptr_t>(address) -
               reinterpret_cast<std::uintptr_t>(start.load()) <
           size;
  }

  [[nodiscard]] bool is_truncated() const {
    struct stat status{};
    return ::fstat(descriptor, &status) == 0 && std::cmp_less(status.st_size, size.load());
  }

  bool detach() {
    descriptor = -1;
    return ::mmap(start, size, PROT_READ | PROT_WRITE,
                  MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
  }
};

namespace {

// A ring that has been replaced stays mapped until each of its threads has run another operator.
constinit std::array<GuardedMapping, 64> mappings{};
constinit struct sigaction previous{};
/// Ours may be behind a handler that the program installed later.
constinit std::atomic<bool> is_installed{false};

bool repair(const siginfo_t& signal) {
  // A later handler, such as Python's faulthandler, raises the signal again without its address.
  const bool is_passed_on = signal.si_code <= 0 && signal.si_pid == ::getpid();
  return std::ranges::any_of(mappings, [&](GuardedMapping& mapping) {
    return mapping.is_in_use() &&
           (signal.si_code > 0 ? mapping.holds(signal.si_addr)
                               : is_passed_on && mapping.is_truncated()) &&
           mapping.detach();
  });
}

void on_bus_error(int number, siginfo_t* signal, void* context) {
  const int saved_errno = errno;
  const bool is_repaired = repair(*signal);
  errno = saved_errno;
  if (is_repaired || (previous.sa_handler == SIG_IGN && signal->si_code <= 0)) {
    return;
  }
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN ||
      (static_cast<unsigned>(previous.sa_flags) & SA_RESETHAND) != 0) {
    // A fault comes again when its instruction is retried. A signal that was sent does not.
    ::sigaction(number, &previous, nullptr);
    if (signal->si_code <= 0) {
      std::raise(number);
    }
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, signal, context);
  } else {
    previous.sa_handler(number);
  }
}

struct sigaction current_action() {
  struct sigaction current{};
  ::sigaction(SIGBUS, nullptr, &current);
  return current;
}

}  // namespace

FaultGuard::FaultGuard(std::span<char> mapping, int descriptor) {
  for (GuardedMapping& free : mappings) {
    if (pid_t owner = free.process;
        owner != ::getpid() && free.process.compare_exchange_strong(owner, ::getpid())) {
      free.size = mapping.size();
      free.descriptor = descriptor;
      free.start = mapping.data();
      mapping_ = &free;
      renew_handler();
      return;
    }
  }
  throw std::runtime_error("stepscope: too many replaced flight files are still in use");
}

FaultGuard::~FaultGuard() {
  mapping_->start = nullptr;
  mapping_->process = 0;
  if (std::ranges::none_of(mappings, &GuardedMapping::is_in_use) &&
      current_action().sa_sigaction == on_bus_error) {
    ::sigaction(SIGBUS, &previous, nullptr);
    is_installed = false;
  }
}

void FaultGuard::detach() noexcept {
  mapping_->detach();
}

bool FaultGuard::is_detached() const {
  return mapping_->descriptor < 0;
}

void FaultGuard::renew_handler() {
  const struct sigaction current = current_action();
  // In front of a handler that passes signals on to ours, ours would make a loop.
  if (is_installed.exchange(true) && current.sa_handler != SIG_DFL &&
      current.sa_handler != SIG_IGN) {
    return;
  }
  struct sigaction ours{};
  ours.sa_sigaction = on_bus_error;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER;
  previous = current;
  ::sigaction(SIGBUS, &ours, nullptr);
}

void FaultGuard::admit_thread() {
  sigset_t bus_error;
  sigemptyset(&bus_error);
  sigaddset(&bus_error, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &bus_error, nullptr);
}

}  // namespace stepscope::detail
