#include "capture/samples/gc_timer.h"

#include <atomic>

#include "base/clock.h"
#include "capture/samples/python_function.h"
#include "capture/samples/thread_labels.h"
#include "model/key.h"

namespace stepscope::detail {
namespace {

constinit std::atomic<std::int64_t> gc_collections{0};
constinit std::atomic<std::int64_t> gc_time_ns{0};
constinit std::atomic<std::int64_t> gc_longest_ns{0};

/// Under Python's lock.
struct GcCallback {
  const char* (*text_of)(void*) = nullptr;
  void* (*build_value)(const char*, ...) = nullptr;
  std::int64_t start_ns = 0;
};

GcCallback& gc_callback() {
  static GcCallback& callback = *new GcCallback;  // Never destroyed: Python collects during exit.
  return callback;
}

void* on_collection(void* /*self*/, void* const* arguments, std::ptrdiff_t count) {
  GcCallback& callback = gc_callback();
  const char* phase = count > 0 ? callback.text_of(arguments[0]) : "";
  if (phase == nullptr) {
    return nullptr;
  }
  if (std::string_view(phase) == "start") {
    // A collection while compiling is part of that one-off cost.
    if (name_of_label(range_of_thread(own_thread_id())) == kCompilationName) {
      return callback.build_value("");
    }
    set_collecting_thread(own_thread_id());
    callback.start_ns = Clock::steady_now();
  } else if (collecting_thread() != 0) {
    const std::int64_t time_ns = Clock::steady_now() - callback.start_ns;
    set_collecting_thread(0);
    gc_time_ns += time_ns;
    gc_longest_ns = std::max(gc_longest_ns.load(), time_ns);
    ++gc_collections;
  }
  return callback.build_value("");
}

}  // namespace

GcTotals take_collections() {
  if (gc_collections.load(std::memory_order_relaxed) == 0) {
    return {};
  }
  return {.collections = gc_collections.exchange(0),
          .time_ns = gc_time_ns.exchange(0),
          .longest_ns = gc_longest_ns.exchange(0)};
}

}  // namespace stepscope::detail

void* stepscope_make_gc_callback() {
  using namespace stepscope::detail;
  static constinit MethodDefinition definition{.name = "stepscope_time_collection",
                                               .function = on_collection};
  find_in_python(gc_callback().text_of, "PyUnicode_AsUTF8");
  find_in_python(gc_callback().build_value, "Py_BuildValue");
  return make_python_function(definition);
}
