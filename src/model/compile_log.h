#pragma once

#include <stepscope/export.h>
#include <stepscope/location.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What torch.compile did during a run, in recorded steps and in others alike.

namespace stepscope::detail {

/// Before a compile id, such as "3/2" for the third version of the fourth function.
inline constexpr std::string_view kRegionPrefix = "Torch-Compiled Region: ";
/// The same for the empty range that marks each call of a function that a graph break left eager.
inline constexpr std::string_view kUncompiledPrefix = "Uncompiled Function: ";

/// The part of a compile id that all versions of a function share.
constexpr std::string_view function_id_in(std::string_view compile_id) {
  return compile_id.substr(0, compile_id.rfind('/'));
}

/// As Inductor names the kernels that it generates.
constexpr bool names_fused_kernel(std::string_view name) {
  return name.starts_with("cpp_fused") || name.starts_with("triton_");
}

/// What a guard checks.
enum class GuardKind : std::uint8_t {
  other,
  mode,  ///< Gradients, autocast, or `train()` against `eval()`.
  shape,
  dtype,
  number,
  text,
  value,   ///< Any other Python value, or a container's length or keys.
  object,  ///< An object's identity or type.
};

inline constexpr auto kGuardKindNames = std::to_array<std::string_view>(
    {"other", "mode", "shape", "dtype", "number", "text", "value", "object"});

/// A function was compiled again, because a guard failed.
struct Recompile {
  static constexpr std::int64_t kUnknownStep = -1;

  std::string compile_id{};
  std::string function{};  ///< Its name. Empty for one of torch's own, as round a module.
  std::string guard{};
  GuardKind kind = GuardKind::other;
  std::optional<Location> location{};  ///< The user's line.
  /// The step that it was in or, between steps, the next. Unknown until that step has ended.
  std::int64_t step = kUnknownStep;
  std::int64_t earlier_steps = 0;  ///< How many the profiler had seen end.
  std::int64_t count = 1;          ///< More once the log is full, and later ones are added to this.
  std::int64_t time_ns = 0;
  bool hit_limit = false;  ///< torch refused the last of them, and runs such calls eagerly.
};

/// A place at which the compiler had to end a graph.
struct GraphBreak {
  std::string reason{};
  std::optional<Location> location{};    ///< The user's line.
  std::optional<Location> in_library{};  ///< The place itself, if that is in a library.
  /// The compilations that met it. Their regions' rows show how often the code ran.
  std::vector<std::string> compile_ids{};
  Location function{};          ///< The one that was being compiled.
  bool skips_function = false;  ///< It could not resume, so all of that function runs eagerly.
};

struct CompilingStep {
  std::int64_t step = 0;
  std::int64_t time_ns = 0;  ///< Of compiling.
};

struct STEPSCOPE_API CompileLog {
  static constexpr std::size_t kMostRecompiles = 128;
  static constexpr std::size_t kMostBreaks = 64;
  static constexpr std::size_t kMostIdsOfABreak = 32;
  static constexpr std::size_t kMostSteps = 512;
  static constexpr std::size_t kWidestText = 200;

  std::vector<Recompile> recompiles{};
  std::vector<GraphBreak> breaks{};
  std::vector<CompilingStep> steps{};  ///< In order of their numbers.

  [[nodiscard]] bool empty() const { return recompiles.empty() && breaks.empty() && steps.empty(); }

  /// When the log is full, it is added to its function's latest, or takes the oldest one's place.
  void add(Recompile recompile);
  /// Joins those of one place and reason. When the log is full, the oldest goes.
  void add(const GraphBreak& graph_break);
  /// Ranks compile side by side, so of two times for one step the longer stands.
  void add(CompilingStep step);
  void merge(const CompileLog& more);
  /// For when an id is given out again, as after `torch.compiler.reset()`.
  void forget_breaks_of(std::string_view compile_id);
  /// 0 if that step did not compile.
  [[nodiscard]] std::int64_t time_in_step_ns(std::int64_t step) const;
};

}  // namespace stepscope::detail
