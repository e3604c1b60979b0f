#pragma once

#include <stepscope/export.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/frame.h"

namespace stepscope::detail {

/// Stands in the place of a user range while Python collects garbage.
inline constexpr std::string_view kGcRange = "(garbage collection)";

/// Its frame is kept like an operator's. But its kernels bypass the dispatcher, so no observer
/// records them, and their time is outside operators.
inline constexpr std::string_view kAotModel = "AOTInductor model";

enum class When : std::uint8_t {
  step,   ///< In a step other than the first, which warms up.
  aside,  ///< In the first step, or in none.
  setup,  ///< The same under `stepscope run`, where that is the program's start and end.
};

inline constexpr auto kWhenNames = std::to_array<std::string_view>({"step", "aside", "setup"});

/// What is known of a sample beside its stack.
struct SampleContext {
  std::string thread{};  ///< Its name. Ids would multiply the rows of a long run.
  std::string phase{};   ///< Empty if nothing shows it.
  std::string range{};   ///< The innermost user range.
  When when = When::aside;
  bool on_loop_thread = false;
  bool is_recorded = false;  ///< Operators were being recorded.
  bool is_idle = false;      ///< Waiting for work, so it delayed nothing.

  auto operator<=>(const SampleContext&) const = default;
};

/// The time that some samples stand for.
struct SampledTime {
  std::int64_t running_ns = 0;
  std::int64_t waiting_ns = 0;
  std::int64_t samples = 0;

  [[nodiscard]] std::int64_t total_ns() const { return running_ns + waiting_ns; }

  SampledTime& operator+=(const SampledTime& more) {
    running_ns += more.running_ns;
    waiting_ns += more.waiting_ns;
    samples += more.samples;
    return *this;
  }
};

struct GcTotals {
  std::int64_t collections = 0;
  std::int64_t time_ns = 0;
  std::int64_t longest_ns = 0;

  GcTotals& operator+=(const GcTotals& more) {
    collections += more.collections;
    time_ns += more.time_ns;
    longest_ns = std::max(longest_ns, more.longest_ns);
    return *this;
  }
};

struct SampleTotals {
  std::int64_t unrooted = 0;  ///< Samples whose stack does not reach its thread's start.
  // Of `When::step`.
  std::int64_t steps = 0;
  std::int64_t steps_ns = 0;
  GcTotals gc_in_steps{};

  GcTotals gc{};  ///< Of the whole run.
};

/// Some lines of some files, by their numbers.
using SourceLines = std::map<std::string, std::map<std::int64_t, std::string>>;

/// One profiler's samples, added up by stack and context.
struct Samples {
  /// An index into `stacks`.
  using StackId = std::uint32_t;
  static constexpr StackId kEmptyStack = 0;

  /// A frame on top of a shorter stack, which comes earlier in the list.
  struct Stack {
    StackId outer = kEmptyStack;
    std::uint32_t frame = 0;
  };
  struct Row {
    StackId stack = kEmptyStack;
    std::uint32_t context = 0;
    SampledTime time{};
  };

  std::vector<Frame> frames{};
  std::vector<Stack> stacks{1};
  std::vector<SampleContext> contexts{};
  std::vector<Row> rows{};
  SampleTotals totals{};
  SourceLines source{};
  bool is_exact = false;  ///< Made from traced calls, so there are times and no samples.

  /// Outermost first.
  [[nodiscard]] STEPSCOPE_API std::vector<const Frame*> frames_of(StackId stack) const;
};

/// Throws `std::invalid_argument` unless it is from 0 to 1,000. `name` is the option's.
STEPSCOPE_API void check_sample_rate(double rate, const std::string& name);

/// A profile has one for each profiler that it adds up.
using SampleSets = std::vector<std::shared_ptr<const Samples>>;

/// What a stack amounts to. It points into its `Samples`.
struct StackFacts {
  const Frame* line = nullptr;
  const Frame* callee = nullptr;  ///< The outermost operator, or else what the line called.
  bool in_operator = false;
  bool in_profiler = false;
  bool in_torch = false;  ///< Between the line and the top of the stack; the profiler counts too.

  /// Puts a frame on top of the stack.
  void enter(const Frame& frame);
  [[nodiscard]] bool has_user_line() const {
    return line != nullptr && line->origin == Origin::user;
  }
  /// The user's code, and the libraries other than torch that it calls.
  [[nodiscard]] bool is_own_code() const { return has_user_line() && !in_operator && !in_torch; }
};

/// Parallel to `samples.stacks`.
STEPSCOPE_API std::vector<StackFacts> facts_of_stacks(const Samples& samples);

/// A row with all that it refers to.
struct SampleView {
  const Samples* samples;
  Samples::StackId stack;
  StackFacts facts;
  const SampleContext* context;
  SampledTime time;
};

STEPSCOPE_API std::vector<SampleView> view_samples(const SampleSets& sets);

}  // namespace stepscope::detail
