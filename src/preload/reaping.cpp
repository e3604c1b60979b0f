#include <dlfcn.h>
#include <stepscope/export.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>

#include "formats/flight/wait_status.h"

// A launcher learns how each of its ranks ended, and tells nobody but its log. So the shim stands
// in for the calls that reap a child, and passes that on to the child's flight file.

namespace stepscope::injected {
namespace {

using Wait = pid_t (*)(pid_t, int*, int, rusage*);

constinit std::atomic<Wait> next_wait4{nullptr};

/// Before it is needed, since a shell reaps inside a signal handler.
[[gnu::constructor]] void find_wait4() {
  next_wait4 = reinterpret_cast<Wait>(::dlsym(RTLD_NEXT, "wait4"));
}

pid_t reap(pid_t wanted, int* status, int options, rusage* usage) {
  if (next_wait4 == nullptr) {
    find_wait4();
  }
  int own_status = 0;
  status = status != nullptr ? status : &own_status;
  const pid_t child = next_wait4.load()(wanted, status, options, usage);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
    note_wait_status(path_of_note(ring_note_of(child).data()).data(), *status);
  }
  return child;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the loader finds these by their symbols.
STEPSCOPE_API pid_t on_wait4(pid_t wanted, int* status, int options, rusage* usage) asm("wait4");
STEPSCOPE_API pid_t on_wait3(int* status, int options, rusage* usage) asm("wait3");
STEPSCOPE_API pid_t on_waitpid(pid_t wanted, int* status, int options) asm("waitpid");
STEPSCOPE_API pid_t on_wait(int* status) asm("wait");

pid_t on_wait4(pid_t wanted, int* status, int options, rusage* usage) {
  return reap(wanted, status, options, usage);
}

pid_t on_wait3(int* status, int options, rusage* usage) {
  return reap(-1, status, options, usage);
}

pid_t on_waitpid(pid_t wanted, int* status, int options) {
  return reap(wanted, status, options, nullptr);
}

pid_t on_wait(int* status) {
  return reap(-1, status, 0, nullptr);
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace stepscope::injected
