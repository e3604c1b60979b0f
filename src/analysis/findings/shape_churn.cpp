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
  std::vector<std::int64_t> first_steps{};
  double all = 0;
  double repeated = 0;
  double excess_ns = 0;

  /// The slowest call is taken to be the first. Only its own share counts, or nested calls would
  /// count again.
  void add(const StatisticsEntry& entry) {
    const Statistics& calls = entry.statistics;
    shapes.insert(entry.key->input_shapes());
    first_steps.push_back(entry.steps.empty() ? -1 : entry.steps.first);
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

/// How many of the recorded steps come after `step`. Under a budget, those after the first hundred
/// are spread thinly.
double recorded_after(const Evidence& run, std::int64_t step) {
  const StepRange all = run.recorded;
  const auto dense = static_cast<double>(std::min(run.data->unbudgeted.count, all.last + 1));
  const auto before = static_cast<double>(step + 1 - all.first);
  const double thin = std::max(static_cast<double>(all.last + 1 - all.first) - dense, 1.0);
  return std::max(dense - before, 0.0) +
         ((run.counted_steps - dense) * (1 - (std::max(before - dense, 0.0) / thin)));
}

/// How often new shapes still came in the last quarter of the steps, against the whole run.
double lasting_share(const Evidence& run, const std::vector<std::int64_t>& first_steps) {
  const StepRange all = run.recorded;
  if (all.empty()) {
    return 1;
  }
  const std::int64_t edge = all.last - std::max<std::int64_t>((all.last - all.first + 1) / 4, 1);
  const auto late = static_cast<double>(
      std::ranges::count_if(first_steps, [edge](std::int64_t step) { return step > edge; }));
  const double late_rate = late / std::max(recorded_after(run, edge), 1.0);
  return std::min(late_rate * run.counted_steps / static_cast<double>(first_steps.size()), 1.0);
}

}  // namespace

Result shape_churn(const Evidence& run) {
  std::map<std::string_view, Churn> operators;
  for (const StatisticsEntry* entry : run.entries) {
    if (entry->key->kind == RangeKind::op && !entry->key->overflow &&
        !entry->key->is_compiled_region &&
        4 * static_cast<double>(entry->statistics.count) <= run.counted_steps) {
      operators[entry->key->name].add(*entry);
    }
  }
  double cost_ns = 0;
  const std::pair<const std::string_view, Churn>* worst = nullptr;
  for (const auto& each : operators) {
    if (each.second.shapes.size() >= kFewestShapes) {
      cost_ns += each.second.cost_ns();
      worst = worst == nullptr || each.second.cost_ns() > worst->second.cost_ns() ? &each : worst;
    }
  }
  const double mean_us = std::max((cost_ns / 1000 / run.counted_steps) - run.warm_up_us, 0.0);
  if (worst == nullptr || !run.is_over(0.1, mean_us)) {
    return std::nullopt;
  }
  const double share = lasting_share(run, worst->second.first_steps);
  const double one_off_us = (1 - share) * mean_us * run.counted_steps;
  const bool is_fading = share < 0.75;
  std::string cost = run.of_a_step(share * mean_us) + ".";
  if (is_fading) {
    cost = spoken_us(mean_us * run.counted_steps) + " in all. In the last quarter of the steps, " +
           (share > 0 ? "fewer shapes were new." : "no shape was new.");
  }
  const char* change = "Pad or bucket inputs to a few sizes, such as multiples of 32.";
  return Finding{.id = "shape-churn",
                 .message = spoken_text(worst->first) + " met " +
                            std::to_string(worst->second.shapes.size()) + " rare shapes in " +
                            counted(static_cast<std::int64_t>(run.counted_steps), "step") +
                            ". An operator is slow the first time that it meets one, which costs " +
                            cost,
                 .change_in_cpp = change,
                 .change_in_python = change,
                 .estimated_saving_us = share * mean_us,
                 .location = line_of_operator(run, worst->first),
                 .one_off_cost_us = is_fading ? std::optional(one_off_us) : std::nullopt};
}

}  // namespace stepscope::detail::rules
