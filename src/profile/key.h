#pragma once

#include <stepscope/shape.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::detail {

enum class RangeKind : std::uint8_t { op, user, step, phase, validation, hook, compilation, frame };

/// The other kinds show in traces, but are not rows or events.
constexpr bool makes_row(RangeKind kind) {
  return kind <= RangeKind::step;
}

/// Time in these is not the user's training work, and is left out of the step's row.
constexpr bool is_aside(RangeKind kind) {
  return kind >= RangeKind::validation && kind <= RangeKind::compilation;
}

inline constexpr std::string_view kStepName = "ProfilerStep*";
inline constexpr std::string_view kValidationName = "validation";
inline constexpr std::string_view kCompilationName = "torch.compile: compilation";
/// The row for memory that was allocated or freed outside any operator or user range.
inline constexpr std::string_view kMemoryName = "[memory]";
inline constexpr std::string_view kOverflowName = "(overflow: past max_keys)";

struct Input {
  std::string type;  ///< As torch spells it: "float", "Scalar", "TensorList", or "" for the rest.
  Shape shape;
  std::vector<Shape> list;
};

/// What ranges have in common when they share statistics. Interned, and never changed.
struct Key {
  std::uint32_t id = 0;  ///< Dense, in order of first appearance.
  RangeKind kind = RangeKind::op;
  bool in_validation = false;
  bool top_level = false;
  /// Past `max_keys`: the inputs are unknown, and so is the name if it is `kOverflowName`.
  bool overflow = false;
  bool is_compiled_region = false;
  std::string name{};
  std::string phase{};
  std::vector<Input> inputs{};
  const Key* caller = nullptr;  ///< The Python frame that it ran under, if stacks are recorded.

  /// The names of up to `depth` callers, innermost first.
  [[nodiscard]] std::vector<std::string> stack(std::size_t depth = SIZE_MAX) const {
    std::vector<std::string> names;
    for (const Key* frame = caller; frame != nullptr && names.size() < depth;
         frame = frame->caller) {
      names.push_back(frame->name);
    }
    return names;
  }
};

}  // namespace stepscope::detail
