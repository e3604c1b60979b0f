// Lets any release of Python profile itself through ctypes, with no torch of its own.

#include <stepscope/stepscope.h>

#include <optional>

namespace {

std::optional<stepscope::Profiler> profiler;

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void probe_start(const char* folder) {
  profiler.emplace(stepscope::ProfilingOptions{.with_stack = true, .output_dir = folder}).start();
}

[[gnu::visibility("default")]] void probe_mark(const char* name) {
  const stepscope::Scope scope(name);
}

[[gnu::visibility("default")]] void probe_stop() {
  profiler.reset();
}
}
