#include "capture/budget/overhead_meter.h"

#include <algorithm>
#include <random>
#include <utility>

#include "capture/job/rank.h"
#include "capture/operators/observer.h"

namespace stepscope::detail {
namespace {

/// Ranks wait for the slowest, so if each picked other steps, their costs would add up.
constexpr std::uint64_t kSeedOfRanks = 0;

std::uint64_t seed_for(const ProfilingOptions& options) {
  const bool is_rank = options.rank || find_rank(options.rank, options.world_size).world_size > 0;
  return is_rank ? kSeedOfRanks : std::random_device()();
}

/// In real models an operator's cost is 1.6 to 3.6 times that in a tight loop, and a third more
/// with layers, memory and FLOPs. These are in the middle.
double usual_factor(const RunInfo& run) {
  return run.has_layers || run.has_memory || run.has_flops ? 3.3 : 2.25;
}

}  // namespace

OverheadMeter::OverheadMeter(const ProfilingOptions& options, const Sources& sources,
                             const SessionSamples& samples)
    : sources_(&sources),
      samples_(&samples),
      range_cost_(least_cost_per_range_ns(sources.run().has_shapes), usual_factor(sources.run())) {
  if (options.overhead_budget) {
    budget_.emplace(*options.overhead_budget, least_cost_per_range_ns(sources.run().has_shapes),
                    seed_for(options));
  }
}

void OverheadMeter::join_job() {
  if (budget_) {
    budget_->set_seed(kSeedOfRanks);
  }
}

bool OverheadMeter::picks_next(OverheadBudget::Step step, std::int64_t next_step,
                               const WritingCost& writing) {
  has_steps_ = true;
  if (step.recorded) {
    const std::int64_t ranges = sources_->observed_ranges();
    step.ranges = ranges - std::exchange(ranges_, ranges);
  }
  if (!budget_) {
    range_cost_.add_step(step.time_ns, step.recorded, step.ranges);
    return false;
  }
  budget_->add(step, costs(writing));
  return budget_->picks(next_step);
}

bool OverheadMeter::affords(std::int64_t elapsed_ns, const WritingCost& writing) const {
  // Enough for an ordinary set-up and the first step, or for a table of a short run.
  constexpr double kCreditNs = 50e6;
  const double share = sources_->run().overhead_budget;
  const OverheadBudget::Costs timed = costs(writing);
  return !budget_ ||
         static_cast<double>(observing_ns() + timed.recording_ns + timed.other_ns - start_ns_) <
             std::max(0.9 * share * static_cast<double>(elapsed_ns), kCreditNs) ||
         sources_->observed_ranges() == 0;
}

void OverheadMeter::report_to(ProfileData& data, const WritingCost& writing) const {
  const OverheadBudget::Costs timed = costs(writing);
  data.cost_ns = observing_ns() + timed.recording_ns + timed.other_ns;
  data.writing_ns = writing.total_ns;
  const double allowed_ns = data.run.overhead_budget * static_cast<double>(budgeted_ns(data));
  if (budget_ && data.recorded_steps > 0 && static_cast<double>(data.cost_ns) > allowed_ns) {
    data.notices.emplace_back(
        "the cost is over overhead_budget: starting, timing each step and recording the first take "
        "more than a run this short, or with steps this short, pays for");
  }
}

std::int64_t OverheadMeter::observing_ns() const {
  return budget_ && has_steps_
             ? budget_->observing_ns()
             : static_cast<std::int64_t>(range_cost_.estimate_ns() *
                                         static_cast<double>(sources_->observed_ranges()));
}

OverheadBudget::Costs OverheadMeter::costs(const WritingCost& writing) const {
  // We can time only a quarter of what an unrecorded step costs. The rest is the loop's calls to
  // us, and the caches that both evict.
  constexpr std::int64_t kIdlePerTimed = 4;
  return {.recording_ns = sources_->boundary_cost_ns() + sources_->background_ns() + callbacks_ns_ +
                          writing.traces_ns,
          .other_ns = start_ns_ + samples_->cost_ns() + (kIdlePerTimed * idle_ns_) +
                      writing.copying_ns + writing.total_ns - writing.traces_ns};
}

}  // namespace stepscope::detail
