#include "capture/compiler/compiler_entry_points.h"

#include <stepscope/text.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "capture/compiler/compile_recorder.h"
#include "capture/samples/thread_labels.h"
#include "capture/stacks/generated_lines.h"
#include "model/key.h"

namespace stepscope::detail {
namespace {

struct OpenCompilation {
  LabelledRange label{label_for(kCompilationName)};
  std::int64_t start_ns = Clock::steady_now();
};

std::vector<Frame> frames_in_text(std::string_view stack) {
  std::vector<Frame> frames;
  while (!stack.empty()) {
    const std::string_view line = stack.substr(0, stack.find('\n'));
    frames.push_back(parse_frame(valid_utf8(line)));
    stack.remove_prefix(std::min(line.size() + 1, stack.size()));
  }
  return frames;
}

std::optional<Location> users_line_in(std::vector<Frame> callers, const std::vector<Frame>& stack) {
  callers.insert(callers.end(), stack.begin(), stack.end());
  return CallSite::of(callers).location;
}

std::string kept_text(const char* text) {
  return shortened(valid_utf8(text), CompileLog::kWidestText);
}

}  // namespace
}  // namespace stepscope::detail

void* stepscope_compiler_begin() {
  return new stepscope::detail::OpenCompilation;
}

void stepscope_compiler_end(void* compilation, const char* compile_id) {
  using namespace stepscope::detail;
  const std::unique_ptr<OpenCompilation> ended(static_cast<OpenCompilation*>(compilation));
  CompileRecorder::add_time(kept_text(compile_id), Clock::steady_now() - ended->start_ns);
}

void stepscope_compiler_note_function(const char* compile_id) {
  using namespace stepscope::detail;
  CompileRecorder::begin_function(kept_text(compile_id));
}

void stepscope_compiler_note_recompile(const char* compile_id, const char* callers,
                                       const char* stack, const char* guard, const char* kind,
                                       bool hit_limit) {
  using namespace stepscope::detail;
  const std::vector<Frame> outer = frames_in_text(callers);
  const bool has_name = !outer.empty() && outer.back().origin != Origin::torch &&
                        outer.back().origin != Origin::profiler;
  const auto* known = std::ranges::find(kGuardKindNames, kind);
  CompileRecorder::add(
      Recompile{.compile_id = kept_text(compile_id),
                .function = has_name ? kept_text(outer.back().location.function.c_str()) : "",
                .guard = kept_text(guard),
                .kind = known != kGuardKindNames.end()
                            ? static_cast<GuardKind>(known - kGuardKindNames.begin())
                            : GuardKind::other,
                .location = users_line_in(outer, frames_in_text(stack)),
                .hit_limit = hit_limit});
}

void stepscope_compiler_note_break(const char* compile_id, const char* callers, const char* stack,
                                   const char* reason, bool skips_function) {
  using namespace stepscope::detail;
  const std::vector<Frame> outer = frames_in_text(callers);
  const std::vector<Frame> traced = frames_in_text(stack);
  const auto innermost = std::find_if(traced.rbegin(), traced.rend(), [](const Frame& frame) {
    return frame.origin == Origin::user || frame.origin == Origin::library;
  });
  // torch breaks the graph in its own optimizers and wrappers on purpose. A user cannot mend that.
  if (innermost == traced.rend() || outer.empty()) {
    return;
  }
  CompileRecorder::add(GraphBreak{.reason = kept_text(reason),
                                  .location = users_line_in(outer, traced),
                                  .in_library = innermost->origin == Origin::library
                                                    ? std::optional(innermost->location)
                                                    : std::nullopt,
                                  .compile_ids = {kept_text(compile_id)},
                                  .function = outer.back().location,
                                  .skips_function = skips_function});
}

void stepscope_compiler_note_line(const char* file, std::int64_t line, const char* stack,
                                  const char* kernel) {
  using namespace stepscope::detail;
  add_generated_line(file, line, {.traced = frames_in_text(stack), .kernel = kept_text(kernel)});
}
