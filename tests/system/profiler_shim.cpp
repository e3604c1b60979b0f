// Lets a Python test run our profiler, through ctypes, beside torch.profiler.

#include <stepscope/stepscope.h>

#include <optional>
#include <string>

namespace {

std::optional<stepscope::Profiler> profiler;
std::string rows;

}  // namespace

extern "C" STEPSCOPE_API void start_profiler() {
  profiler.emplace().start();
}

extern "C" STEPSCOPE_API const char* stop_profiler() {
  if (profiler) {
    profiler->stop();
    rows = profiler->key_averages({.group_by_input_shape = true}).to_json();
  }
  return rows.c_str();
}
