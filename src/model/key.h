#pragma once

#include <stepscope/export.h>
#include <stepscope/shape.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/frame.h"

namespace stepscope::detail {

enum class RangeKind : std::uint8_t {
  op,
  user,
  step,
  phase,
  validation,
  hook,
  compilation,
  frame,
  runtime,  ///< A host call to CUDA, HIP or their like.
  kernel,
  copy,
  fill,
  device_range,  ///< A host range projected onto a stream. It is not work.
  outside,       ///< A stretch in which `stepscope run` found no step. It has all threads.
};

constexpr bool is_operator_or_user_range(RangeKind kind) {
  return kind == RangeKind::op || kind == RangeKind::user;
}

constexpr bool is_on_device(RangeKind kind) {
  return kind == RangeKind::kernel || kind == RangeKind::copy || kind == RangeKind::fill ||
         kind == RangeKind::device_range;
}

/// A part of a run that the loop marks.
constexpr bool is_span(RangeKind kind) {
  return kind == RangeKind::phase || kind == RangeKind::validation || kind == RangeKind::hook ||
         kind == RangeKind::outside;
}

/// Time in these is not the user's training work, and is left out of the step's row.
constexpr bool is_aside(RangeKind kind) {
  return kind == RangeKind::validation || kind == RangeKind::hook ||
         kind == RangeKind::compilation || kind == RangeKind::outside;
}

/// The other kinds show in traces, but are not rows or events.
constexpr bool makes_row(RangeKind kind) {
  return !is_span(kind) && kind != RangeKind::compilation && kind != RangeKind::frame;
}

constexpr bool is_user_annotation(RangeKind kind) {
  return kind == RangeKind::user || kind == RangeKind::step || kind == RangeKind::device_range;
}

inline constexpr std::string_view kStepName = "ProfilerStep*";
/// Before a step's number, in traces.
inline constexpr std::string_view kStepPrefix = "ProfilerStep#";
/// Before a name that other tools would take for a step.
inline constexpr std::string_view kImpostorPrefix = "user: ";

inline std::string step_name(std::int64_t step) {
  return std::string(kStepPrefix) + std::to_string(step);
}

/// Other tools take every name that starts like this for a step.
constexpr bool passes_for_a_step(std::string_view name) {
  return name.starts_with("ProfilerStep");
}

/// Where a call ran that was in no step and in no validation pass.
enum class Outside : std::uint8_t { no, setup, between_steps, teardown };

inline constexpr auto kOutsideNames =
    std::to_array<std::string_view>({"", "set-up", "between steps", "teardown"});

constexpr std::string_view name_of(Outside part) {
  return kOutsideNames[static_cast<std::size_t>(part)];
}

constexpr Outside outside_named(std::string_view name) {
  if (name == name_of(Outside::setup)) {
    return Outside::setup;
  }
  return name == name_of(Outside::teardown) ? Outside::teardown : Outside::between_steps;
}

inline constexpr std::string_view kValidationName = "validation";
/// The span of a call to the autograd engine, which `stepscope run` sees.
inline constexpr std::string_view kBackwardCallName = "backward()";
/// Also the name of a hook's span that stands for a program's own saving.
inline constexpr std::string_view kCheckpointPhase = "checkpoint";
inline constexpr std::string_view kCompilationName = "torch.compile: compilation";
inline constexpr std::string_view kBackwardRangePrefix = "autograd::engine::evaluate_function";
inline constexpr std::string_view kHookPrefix = "hook: ";
/// The row for memory that was allocated or freed outside any operator or user range.
inline constexpr std::string_view kMemoryName = "[memory]";
/// Stands for a name, phase, range or stack that calls lost when their rows were folded.
inline constexpr std::string_view kOverflowName = "(overflow: past max_keys)";
/// Shown in place of the inputs of calls whose rows were folded into their operator's.
inline constexpr std::string_view kOtherShapesName = "(other shapes)";

/// Ranges nested deeper than this share the place of the deepest that is kept.
inline constexpr std::size_t kDeepestRanges = 16;
inline constexpr std::size_t kDeepestLayers = 64;

/// torch's tables leave these out.
inline bool is_hidden(std::string_view name) {
  return name == "aten::is_leaf" || name == "aten::output_nr" || name == "aten::_version" ||
         name.starts_with("profiler::_record_function_");
}

inline constexpr std::string_view kCompiledBackwardName = "CompiledFunctionBackward";

inline bool names_compiled_region(std::string_view name) {
  return name.starts_with("Torch-Compiled Region") || name == kCompiledBackwardName;
}

inline constexpr std::string_view kModuleFramePrefix = "nn.Module: ";

inline bool names_module_frame(std::string_view name) {
  return name.starts_with(kModuleFramePrefix);
}

/// The range that a process group opens round each collective.
inline bool names_collective(std::string_view name) {
  return name.starts_with("nccl:") || name.starts_with("gloo:");
}

/// What torch notes on `record_param_comms` and its kernel.
struct CollectiveArguments {
  std::string name{};
  std::string group{};
  std::string group_ranks{};
  std::string dtype{};
  std::int64_t input_elements = 0;
  std::int64_t output_elements = 0;
};

struct Input {
  std::string type;  ///< As torch spells it: "float", "Scalar", "TensorList", or "" for the rest.
  Shape shape;
  std::vector<Shape> list;
  std::string list_type{};
  std::vector<std::int64_t> values{};  ///< Integers and flags, kept only if a formula needs them.
};

/// A call's arguments, spelled as in `Event`.
struct CallValues {
  std::vector<std::string> inputs{};
  std::optional<std::map<std::string, std::string>> keywords{};  ///< None if they are unknown.
};

/// What one call does.
struct Work {
  double flops = 0;
  double bytes = 0;  ///< 0 if unknown.
};

/// What ranges have in common when they share statistics. Interned, and never changed. An event's
/// key has what its source knew; a row's key also has `top_level`, `phase`, `in_backward` and
/// `outside_steps`.
struct Key {
  std::uint32_t id = 0;  ///< In order of first appearance. A session's have gaps.
  RangeKind kind = RangeKind::op;
  bool in_validation = false;
  bool top_level = false;
  /// It stands for keys that were folded past `max_keys`. It has no inputs, and its `work` is the
  /// mean over their calls.
  bool overflow = false;
  bool is_compiled_region = false;
  std::shared_ptr<const CallValues> values{};  ///< Only an event's key may have them.
  std::string name{};
  std::string phase{};
  std::vector<Input> inputs{};
  const Key* caller = nullptr;  ///< The frame that it ran under, if stacks are recorded.
  /// On a frame that stands for a whole stack, as the native engine's do.
  std::shared_ptr<const LazyCallSite> site{};
  std::shared_ptr<const CollectiveArguments> collective{};
  bool inferred = false;  ///< A phase that nobody marked.
  bool in_backward = false;
  bool outside_steps = false;      ///< In set-up, teardown or between steps, as `phase` says.
  bool updates_parameter = false;  ///< Of a watched model. Only the native engine can tell.
  bool off_host = false;  ///< It hands its work to a device, so its own time is not that work's.
  // In the backward pass, these two are the forward operator's.
  std::string layer{};
  std::vector<std::string> ranges{};  ///< The user's, round it, outermost first.
  std::optional<Work> work{};         ///< Only on the outermost operator that has a formula.
  std::shared_ptr<const Key> without_values{};  ///< Set with `values`.
  /// Set only if a session may free this key while it runs. Use it through `hold`.
  std::weak_ptr<const Key> self{};

  /// What a phase, hook or pass is called in traces, and as the phase of what runs in it.
  [[nodiscard]] std::string span_name() const {
    return kind == RangeKind::hook && name != kCheckpointPhase ? std::string(kHookPrefix) + name
                                                               : name;
  }

  /// A span that says what all in it is. Others only give a phase to time that has none.
  [[nodiscard]] bool is_marked_span() const {
    return is_span(kind) && !inferred && name != kBackwardCallName;
  }

  /// Calls that differ only in their values share a row.
  [[nodiscard]] const Key* row_key() const { return values ? without_values.get() : this; }

  [[nodiscard]] bool is_training() const { return !in_validation && !outside_steps; }

  [[nodiscard]] std::vector<Shape> input_shapes() const {
    std::vector<Shape> shapes;
    shapes.reserve(inputs.size());
    for (const Input& input : inputs) {
      shapes.push_back(input.shape);
    }
    return shapes;
  }

  /// The names of up to `depth` callers, innermost first.
  [[nodiscard]] std::vector<std::string> stack(std::size_t depth = SIZE_MAX) const;
  /// The user's line among its callers.
  [[nodiscard]] std::optional<Location> location() const;
};

/// Says of a row's key where its calls ran. Validation stays validation.
inline void move_outside_steps(Key& key, Outside part) {
  if (part != Outside::no && key.is_training()) {
    key.outside_steps = true;
    key.phase = key.phase == kCheckpointPhase ? kCheckpointPhase : name_of(part);
  }
}

/// About what an interned key takes on the heap.
STEPSCOPE_API std::size_t bytes_of(const Key& key);

/// The key of allocations outside any operator or range.
const Key& unowned_memory_key();

using HeldKey = std::shared_ptr<const Key>;

/// Keeps a session from freeing a key, which must still be alive. For a key that lasts as long as
/// its session or profile, the result only points to it.
inline HeldKey hold(const Key& key) {
  return {key.self.lock(), &key};
}

}  // namespace stepscope::detail
