#include "capture/session/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "base/clock.h"
#include "base/text.h"

namespace stepscope::detail {

constinit std::atomic<std::uint32_t> forks_so_far{0};

namespace {

constinit std::mutex mutex;
constinit std::int64_t forked_ns = 0;

[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] {
                   ++forks_so_far;
                   forked_ns = Clock::steady_now();
                   mutex.unlock();
                 });
}

}  // namespace

std::int64_t time_since_fork_ns() {
  return forked_ns > 0 ? Clock::steady_now() - forked_ns : 0;
}

std::mutex& fork_safe_mutex() {
  return mutex;
}

std::string first_line_of(const std::exception& error) {
  const std::string_view text = error.what();
  return printable(text.substr(0, text.find('\n')));
}

bool is_python_process() {
  return ::dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
}

std::int64_t current_thread_id() {
  return ::syscall(SYS_gettid);
}

ThreadInfo describe_thread(std::int64_t id, std::uint64_t torch_id) {
  ThreadInfo thread{.id = id, .torch_id = torch_id};
  std::ifstream file("/proc/self/task/" + std::to_string(id) + "/comm");
  std::getline(file, thread.name);
  thread.name = valid_utf8(thread.name);  // The kernel cuts names at 15 bytes, anywhere.
  return thread;
}

}  // namespace stepscope::detail
