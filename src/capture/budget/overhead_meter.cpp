#include "capture/budget/overhead_meter.h"

#include <algorithm>
#include <random>
#include <utility>

#include "capture/flight/flight.h"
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
/// with layers, memory, FLOPs or values. These are in the middle.
double usual_factor(const RunInfo& run) {
  return run.has_layers || run.has_memory || run.counts_flops || run.records_values ? 3.3 : 2.25;
}

}  // namespace

OverheadMeter::OverheadMeter(const ProfilingOptions& options, const Sources& sources,
                             const SessionSamples& samples, const Publisher& publisher)
    : free_steps_left_(options.run_command && options.overhead_budget ? kDetailedSteps : 0),
      sources_(&sources),
      samples_(&samples),
      publisher_(&publisher),
      is_injected_(options.run_command != nullptr),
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

bool OverheadMeter::picks_next(OverheadBudget::Step step, std::int64_t next_step) {
  has_steps_ = true;
  if (step.recorded) {
    const std::int64_t ranges = sources_->observed_ranges();
    step.ranges = ranges - std::exchange(ranges_, ranges);
  }
  if (!budget_) {
    range_cost_.add_step(step.time_ns, step.recorded, step.ranges);
    return false;
  }
  if (free_steps_left_ > 0) {
    free_steps_ += {.count = 1, .time_ns = step.time_ns};
    if (--free_steps_left_ == 0) {
      free_ranges_ = sources_->observed_ranges();
      validation_ranges_ = 0;
      free_cost_ns_ = total_ns();
      budget_->follow_free_steps(step.ranges, last_costs_ = costs());
    }
    return false;
  }
  // Gathering them touches much memory that a step has left cold.
  constexpr std::int64_t kCostsKeptNs = 50'000'000;
  if (since_costs_ns_ += step.time_ns; step.recorded || since_costs_ns_ > kCostsKeptNs) {
    since_costs_ns_ = 0;
    last_costs_ = costs();
  }
  budget_->add(step, last_costs_);
  return budget_->picks(next_step);
}

/// What the budget earns in 100 s: enough for an ordinary set-up and the first step, with their
/// memory and FLOPs, or for a table of a short run.
double OverheadMeter::credit_ns() const {
  return 100e9 * sources_->run().overhead_budget;
}

bool OverheadMeter::affords(std::int64_t elapsed_ns) const {
  const double share = sources_->run().overhead_budget;
  if (!budget_ || sources_->observed_ranges() == 0) {
    return true;
  }
  // Reading a program's symbols can cost all the credit, and stopping would save none of that.
  const auto recording_ns = static_cast<double>(observing_ns() + costs().recording_ns);
  return recording_ns < credit_ns() || static_cast<double>(total_ns() - start_ns_) <
                                           0.9 * share * static_cast<double>(elapsed_ns);
}

void OverheadMeter::set_validating(bool is_validating, std::int64_t now_ns) {
  const std::int64_t ranges = sources_->observed_ranges();
  if (const std::optional<Pass> pass = std::exchange(pass_, {})) {
    validation_ns_ += now_ns - pass->start_ns;
    validation_ranges_ += ranges - pass->ranges;
    ranges_ += ranges - pass->ranges;  // They are no step's.
  }
  if (is_validating && budget_) {
    pass_ = {.start_ns = now_ns, .ranges = ranges};
  }
}

bool OverheadMeter::affords_validation(std::int64_t now_ns) const {
  // The sampler takes a part of validation's share, and accounting costs as much as observing.
  constexpr double kShareObserved = 0.25;
  const std::int64_t time_ns = validation_ns_ + (pass_ ? now_ns - pass_->start_ns : 0);
  const std::int64_t ranges =
      validation_ranges_ + (pass_ ? sources_->observed_ranges() - pass_->ranges : 0);
  const double earned_ns =
      kShareObserved * sources_->run().overhead_budget * static_cast<double>(time_ns);
  return !budget_ || static_cast<double>(cost_of_ranges_ns(ranges)) <=
                         earned_ns + (free_steps_left_ > 0 ? credit_ns() : 0);
}

void OverheadMeter::report_to(ProfileData& data) const {
  data.cost_ns = total_ns();
  data.writing_ns = publisher_->cost().total_ns;
  if (budget_ && free_steps_.count > 0) {
    data.unbudgeted = free_steps_;
    data.unbudgeted_cost_ns =
        free_steps_left_ > 0 ? data.cost_ns : free_cost_ns_ + budget_->free_ns();
  }
  const auto budgeted = static_cast<double>(budgeted_ns(data));
  // `stepscope run` was not asked for its budget, so it is silent on a run too short to settle.
  const double allowed_ns =
      (data.run.overhead_budget * budgeted) + (is_injected_ ? credit_ns() : 0);
  if (budget_ && data.recorded_steps > 0 &&
      static_cast<double>(data.cost_ns - data.unbudgeted_cost_ns) > allowed_ns) {
    data.notices.emplace_back(
        "the cost is over overhead_budget: starting, timing each step and recording the first take "
        "more than a run this short, or with steps this short, pays for");
  }
}

std::int64_t OverheadMeter::total_ns() const {
  const OverheadBudget::Costs timed = costs();
  return observing_ns() + timed.recording_ns + timed.other_ns;
}

std::int64_t OverheadMeter::cost_of_ranges_ns(std::int64_t ranges) const {
  return static_cast<std::int64_t>(range_cost_.estimate_ns() * static_cast<double>(ranges));
}

std::int64_t OverheadMeter::observing_ns() const {
  return budget_ && has_steps_ && free_steps_left_ == 0
             ? budget_->observing_ns() + cost_of_ranges_ns(free_ranges_ + validation_ranges_)
             : cost_of_ranges_ns(sources_->observed_ranges());
}

OverheadBudget::Costs OverheadMeter::costs() const {
  // We can time only a quarter of what an unrecorded step costs. The rest is the loop's calls to
  // us, and the caches that both evict.
  constexpr std::int64_t kIdlePerTimed = 4;
  const WritingCost writing = publisher_->cost();
  return {.recording_ns = sources_->boundary_cost_ns() + sources_->background_ns() + callbacks_ns_ +
                          writing.traces_ns,
          .other_ns = start_ns_ + samples_->cost_ns() + (kIdlePerTimed * idle_ns_) +
                      writing.copying_ns + writing.total_ns - writing.traces_ns +
                      (is_injected_ ? injected_flight_ns() : 0)};
}

}  // namespace stepscope::detail
