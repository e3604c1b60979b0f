#include "capture/samples/sample_signal.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <ucontext.h>

#include <cerrno>
#include <cstring>
#include <mutex>
#include <system_error>
#include <vector>

#include "base/background_thread.h"
#include "base/clock.h"
#include "base/spin_lock.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's.
extern "C" void* __libc_stack_end;

namespace stepscope::detail {
namespace {

enum class SlotState : std::uint8_t { free, filling, full };

/// What lies deeper in a stack is read later, when the thread has most likely not changed it.
struct InterruptionSlot {
  Interruption interruption;
  std::array<std::byte, std::size_t{128} << 10U> stack;
};

// The slots are never freed, since a handler may still be running when the sampler stops.
constinit std::atomic<InterruptionSlot*> interruption_slots{nullptr};
constinit std::array<std::atomic<SlotState>, SampleSignal::kSlots> slot_states{};

// `SampleSignal::interrupt` has one more slot, after those.
constinit std::atomic<SlotState> single_slot_state{SlotState::full};
sem_t single_slot_filled;
/// Held while a handler is chosen or released, and while `interrupt` relies on one.
constinit SpinLock handler_lock;

[[gnu::constructor]] void prepare_single_slot() {
  ::sem_init(&single_slot_filled, 0, 0);
  pthread_atfork(nullptr, nullptr, [] {
    handler_lock.unlock();
    single_slot_state = SlotState::full;
  });
}

constexpr std::int64_t kNsInASecond = 1'000'000'000;

Registers registers_in([[maybe_unused]] const ucontext_t& context) {
#ifdef __x86_64__
  const auto value = [&](int name) {
    return static_cast<Address>(context.uc_mcontext.gregs[name]);
  };
  return {.pc = value(REG_RIP), .sp = value(REG_RSP), .bp = value(REG_RBP)};
#else
  return {};
#endif
}

void copy_own_thread(InterruptionSlot& slot, const ucontext_t& context) {
  const std::int64_t start_ns = Clock::steady_now();
  Interruption& own = slot.interruption;
  own.thread = static_cast<pid_t>(::syscall(SYS_gettid));
  own.thread_cpu_ns = thread_cpu_ns();
  own.thread_ticks_ns = cpu_ns_of_thread(own.thread, CpuClock::ticks).value_or(0);
  own.moment = current_moment.load(std::memory_order_acquire);
  own.range = range_of_thread(own.thread);
  own.registers = registers_in(context);

  const Address sp = own.registers.sp;
  std::size_t size = slot.stack.size();
  // A thread's descriptor lies just above its stack, unless it is the main thread.
  for (const Address top :
       {Address{::pthread_self()}, reinterpret_cast<Address>(__libc_stack_end)}) {
    size = top > sp ? std::min(size, top - sp) : size;
  }
  own.memory.reset(own.thread);
  own.memory.use_copy(sp,
                      std::span(slot.stack).first(own.memory.copy(sp, slot.stack.data(), size)));
  const PythonRuntime* python = python_runtime();
  own.python.take(python != nullptr ? python->own_state() : 0, own.memory);
  own.cost_ns = Clock::steady_now() - start_ns;
}

/// It takes no lock, allocates nothing, and reads no memory that may be unmapped.
void on_sample_signal(int /*signal*/, siginfo_t* info, void* context) {
  const void* wanted = info->si_code == SI_TIMER ? info->si_value.sival_ptr : nullptr;
  const int saved_errno = errno;
  if (SlotState state = SlotState::free;
      wanted == &single_slot_state &&
      single_slot_state.compare_exchange_strong(state, SlotState::filling)) {
    copy_own_thread(interruption_slots.load()[SampleSignal::kSlots],
                    *static_cast<ucontext_t*>(context));
    single_slot_state = SlotState::full;
    ::sem_post(&single_slot_filled);
  }
  for (std::size_t index = 0; wanted == slot_states.data() && index < slot_states.size(); ++index) {
    if (SlotState state = SlotState::free;
        slot_states[index].compare_exchange_strong(state, SlotState::filling)) {
      copy_own_thread(interruption_slots.load()[index], *static_cast<ucontext_t*>(context));
      slot_states[index] = SlotState::full;
      break;
    }
  }
  errno = saved_errno;
}

/// SIGURG comes first because it is ignored by default, and by debuggers. So it does no harm if the
/// program resets its handlers.
std::array<int, 4> candidate_signals() {
  return {SIGURG, SIGRTMAX - 5, SIGRTMAX - 6, SIGRTMAX - 7};
}

struct sigaction action_of(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  return action;
}

void release_signal(int signal) {
  if (action_of(signal).sa_sigaction == on_sample_signal) {
    std::signal(signal, SIG_IGN);  // This discards any that is still pending.
    std::signal(signal, SIG_DFL);
  }
}

/// 0 if none is free.
int choose_signal() {
  for (const int signal : candidate_signals()) {
    struct sigaction action{};
    action.sa_sigaction = on_sample_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    // A handler of the program's that never returns, as with longjmp, would leave a slot half full.
    sigfillset(&action.sa_mask);
    if (action_of(signal).sa_handler == SIG_DFL && ::sigaction(signal, &action, nullptr) == 0) {
      return signal;
    }
  }
  return 0;
}

void map_slots() {
  constexpr std::size_t kBytes = (SampleSignal::kSlots + 1) * sizeof(InterruptionSlot);
  if (interruption_slots != nullptr) {
    return;
  }
  // Only the pages that are written take memory.
  void* slots = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (slots == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "no memory for samples");
  }
  ::madvise(slots, kBytes, MADV_NOHUGEPAGE);
  interruption_slots = static_cast<InterruptionSlot*>(slots);
}

bool wait_for_copy(pid_t thread, int signal) {
  // A timer fires at one of the kernel's ticks, of which there are at least 100 a second.
  constexpr std::int64_t kLongestWaitNs = 25'000'000;
  if (SlotState state = SlotState::full;
      !single_slot_state.compare_exchange_strong(state, SlotState::free)) {
    return false;  // The last thread is still in its handler.
  }
  while (::sem_trywait(&single_slot_filled) == 0) {
  }
  const ThreadTimer timer(thread, signal, cpu_clock_of(thread, safe_timer_clock()), true);
  timer.set(0, 0);
  const std::int64_t until_ns = Clock::unix_now() + kLongestWaitNs;
  const timespec until{.tv_sec = until_ns / kNsInASecond, .tv_nsec = until_ns % kNsInASecond};
  ::sem_timedwait(&single_slot_filled, &until);
  SlotState state = SlotState::free;
  return !single_slot_state.compare_exchange_strong(state, SlotState::full) &&
         state == SlotState::full;
}

}  // namespace

SampleSignal::SampleSignal() {
  const std::scoped_lock lock(handler_lock);
  map_slots();
  collect([](Interruption& /*of an earlier sampler*/) {});
  number_ = choose_signal();
}

SampleSignal::~SampleSignal() {
  if (number_ != 0) {
    const std::scoped_lock lock(handler_lock);
    release_signal(number_);
  }
}

bool SampleSignal::give_way() {
  if (number_ == 0 || action_of(number_).sa_sigaction == on_sample_signal) {
    return false;
  }
  const std::scoped_lock lock(handler_lock);
  number_ = choose_signal();
  return true;
}

void SampleSignal::collect(const std::function<void(Interruption&)>& visit) {
  InterruptionSlot* const slots = interruption_slots;
  std::vector<std::size_t> full;
  for (std::size_t index = 0; index < slot_states.size(); ++index) {
    if (slot_states[index] == SlotState::full) {
      full.push_back(index);
    }
  }
  std::ranges::sort(full, {},
                    [&](std::size_t index) { return slots[index].interruption.thread_cpu_ns; });
  for (const std::size_t index : full) {
    visit(slots[index].interruption);
    slot_states[index] = SlotState::free;
  }
}

void SampleSignal::forget_inherited() {
  std::ranges::fill(slot_states, SlotState::free);
  std::ranges::for_each(candidate_signals(), release_signal);
}

bool SampleSignal::interrupt(pid_t thread, const ThreadStatus& status,
                             const std::function<void(Interruption&)>& visit) {
  {
    const std::scoped_lock lock(handler_lock);
    map_slots();
    const std::array candidates = candidate_signals();
    const auto* in_use = std::ranges::find(
        candidates, &on_sample_signal, [](int signal) { return action_of(signal).sa_sigaction; });
    const int signal = in_use != candidates.end() ? *in_use : choose_signal();
    const bool has_copy = signal != 0 && !status.blocks(signal) && wait_for_copy(thread, signal);
    if (in_use == candidates.end() && signal != 0) {
      release_signal(signal);
    }
    if (!has_copy) {
      return false;
    }
  }
  visit(interruption_slots.load()[kSlots].interruption);
  return true;
}

/// As `pthread_getcpuclockid` makes it, which would need the thread's `pthread_t`.
clockid_t cpu_clock_of(pid_t thread, CpuClock clock) {
  return static_cast<clockid_t>((~static_cast<unsigned>(thread) << 3U) |
                                static_cast<unsigned>(clock));
}

CpuClock safe_timer_clock() {
  utsname system{};
  ::uname(&system);
  return ::strverscmp(system.release, "5.10") >= 0 ? CpuClock::ticks : CpuClock::user_ticks;
}

ThreadTimer::ThreadTimer(pid_t thread, int signal, clockid_t clock, bool is_single) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_ptr =
      is_single ? static_cast<void*>(&single_slot_state) : slot_states.data();
  event._sigev_un._tid = thread;
  if (timer_t timer{}; ::timer_create(clock, &event, &timer) == 0) {
    timer_ = timer;
  }
}

ThreadTimer::~ThreadTimer() {
  if (timer_) {
    ::timer_delete(*timer_);
  }
}

void ThreadTimer::set(std::int64_t first_ns, std::int64_t period_ns) const {
  // A timer that is due as it is set would fire at once, and not while its thread runs.
  constexpr std::int64_t kSoonestNs = 500'000;
  const auto time = [](std::int64_t time_ns) {
    return timespec{.tv_sec = time_ns / kNsInASecond, .tv_nsec = time_ns % kNsInASecond};
  };
  const itimerspec times{.it_interval = time(period_ns),
                         .it_value = time(std::max(first_ns, kSoonestNs))};
  if (timer_) {
    ::timer_settime(*timer_, 0, &times, nullptr);
  }
}

std::optional<std::int64_t> cpu_ns_of_thread(pid_t thread, CpuClock clock) {
  timespec time{};
  return ::clock_gettime(cpu_clock_of(thread, clock), &time) == 0
             ? std::optional((time.tv_sec * kNsInASecond) + time.tv_nsec)
             : std::nullopt;
}

}  // namespace stepscope::detail
