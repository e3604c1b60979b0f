#include <algorithm>
#include <set>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {
namespace {

constexpr std::size_t kFewestShapes = 8;

/// One operator's shapes that come in few steps.
struct Churn {
  std::set<std::vector<Shape>> shapes{};
  double all = 0;
  double repeated = 0;
  double excess_ns = 0;

  /// The slowest call is taken to be the first. Only its own share counts, or nested calls would
  /// count again.
  void add(const StatisticsEntry& entry) {
    const Statistics& calls = entry.statistics;
    shapes.insert(entry.key->input_shapes());
    ++all;
    if (calls.count < 2 || calls.total_ns == 0) {
      return;
    }
    ++repeated;
    const double later_ns =
        static_cast<double>(calls.total_ns - calls.max_ns) / static_cast<double>(calls.count - 1);
    if (const auto first_ns = static_cast<double>(calls.max_ns); first_ns > 1.5 * later_ns) {
      excess_ns += (first_ns - later_ns) * static_cast<double>(calls.self_ns) /
                   static_cast<double>(calls.total_ns);
    }
  }

  /// A shape that came once is taken to cost what the others did, if enough of those show it.
  [[nodiscard]] double cost_ns() const {
    return repeated >= kFewestShapes ? excess_ns * all / repeated : excess_ns;
  }
};

struct Recompiles {
  std::int64_t count = 0;
  double time_us = 0;
};

/// "Torch-Compiled Region: 3/2" is the third version of the fourth graph.
Recompiles find_recompiles(const Evidence& run) {
  std::set<std::string_view> versions;
  std::int64_t compiling_ns = 0;
  for (const StatisticsEntry* entry : run.entries) {
    compiling_ns += entry->key->kind == RangeKind::compilation ? entry->statistics.total_ns : 0;
    if (entry->key->name.starts_with("Torch-Compiled Region: ")) {
      versions.insert(entry->key->name);
    }
  }
  // The second version is usually the one for dynamic shapes, and the last.
  const auto count = std::ranges::count_if(versions, [](std::string_view name) {
    return !name.ends_with("/0") && !name.ends_with("/1");
  });
  return {.count = count,
          .time_us = count > 0 ? run.per_step_us(compiling_ns) * static_cast<double>(count) /
                                     static_cast<double>(versions.size())
                               : 0};
}

}  // namespace

Result shape_churn(const Evidence& run) {
  std::map<std::string_view, Churn> operators;
  for (const StatisticsEntry* entry : run.entries) {
    if (entry->key->kind == RangeKind::op && !entry->key->overflow &&
        4 * static_cast<double>(entry->statistics.count) <= run.counted_steps) {
      operators[entry->key->name].add(*entry);
    }
  }
  const Recompiles recompiles = find_recompiles(run);
  double cost_ns = 0;
  const std::pair<const std::string_view, Churn>* worst = nullptr;
  for (const auto& each : operators) {
    if (each.second.shapes.size() >= kFewestShapes) {
      cost_ns += each.second.cost_ns();
      worst = worst == nullptr || each.second.cost_ns() > worst->second.cost_ns() ? &each : worst;
    }
  }
  const double first_calls_us =
      std::max((cost_ns / 1000 / run.counted_steps) - run.warm_up_us, 0.0);
  if (!run.is_over(0.1, first_calls_us + recompiles.time_us)) {
    return std::nullopt;
  }
  const std::string in_steps =
      " in " + counted(static_cast<std::int64_t>(run.counted_steps), "step");
  const bool blames_compiler = worst == nullptr || recompiles.time_us > first_calls_us;
  return Finding{
      .id = "shape-churn",
      .message = blames_compiler
                     ? "torch.compile compiled again " + counted(recompiles.count, "time") +
                           in_steps + ", as it does for new shapes. That takes " +
                           spoken_us(recompiles.time_us) + " a step."
                     : spoken_text(worst->first) + " met " +
                           std::to_string(worst->second.shapes.size()) + " rare shapes" + in_steps +
                           ". An operator is slow the first time that it meets one, which costs " +
                           run.of_a_step(first_calls_us) + ".",
      .change_in_cpp = "Pad or bucket inputs to a few sizes, such as multiples of 32.",
      .change_in_python =
          "Pad or bucket inputs to a few sizes, such as multiples of 32. Under torch.compile, pass "
          "dynamic=True.",
      .estimated_saving_us = first_calls_us + recompiles.time_us,
      .location = line_of_operators(run, [&](std::string_view name) {
        return blames_compiler ? names_compiled_region(name) : name == worst->first;
      })};
}

}  // namespace stepscope::detail::rules
