#include "model/step_totals.h"

#include <algorithm>
#include <ranges>

#include "model/key.h"

namespace stepscope::detail {
namespace {

void add_amounts(AmountsByName& sum, const AmountsByName& more) {
  constexpr std::size_t kMostNames = 1024;
  for (const auto& [name, amount] : more) {
    sum[name] += amount;
  }
  if (sum.size() <= kMostNames) {
    return;
  }
  // A name that is in use now stays, so that a long history cannot lock it out.
  std::vector<std::tuple<bool, std::int64_t, std::string>> by_use;
  for (const auto& [name, amount] : sum) {
    by_use.emplace_back(more.contains(name), amount, name);
  }
  std::ranges::sort(by_use);
  by_use.resize(by_use.size() - (kMostNames / 4 * 3));
  std::int64_t folded = 0;
  for (const auto& [is_in_use, amount, name] : by_use) {
    folded += amount;
    sum.erase(name);
  }
  sum[std::string(kOverflowName)] += folded;
}

void add_period(CollectiveLog::Periods& periods, std::int64_t index, CollectiveLog::Period more) {
  CollectiveLog::Period& sum = periods[index];
  sum.call_ns = sum.steps == 0 ? std::move(more.call_ns) : std::vector<std::int64_t>();
  sum.steps += more.steps;
  sum.calls += more.calls;
  sum.time_ns += more.time_ns;
}

}  // namespace

void PhaseTotals::add(const PhaseTotals& more) {
  steps += more.steps;
  add_amounts(time_ns, more.time_ns);
}

void DeviceTotals::add(const DeviceTotals& more) {
  steps += more.steps;
  for (const auto& [name, part] : kStepParts) {
    parts_us.*part += more.parts_us.*part;
  }
  add_amounts(blocking_calls, more.blocking_calls);
  idle_after_blocking_ns += more.idle_after_blocking_ns;
  product_ns += more.product_ns;
  tensor_core_ns += more.tensor_core_ns;
  devices.insert(more.devices.begin(), more.devices.end());
}

void CollectiveLog::add(const std::string& process_group, std::int64_t step, Period period) {
  add_period(process_groups[process_group], step >> shift, std::move(period));
  keep_within_limits();
}

void CollectiveLog::add(CollectiveLog more) {
  more.coarsen_to(shift);
  coarsen_to(more.shift);
  for (auto& [process_group, periods] : more.process_groups) {
    for (auto& [index, period] : periods) {
      add_period(process_groups[process_group], index, std::move(period));
    }
  }
  keep_within_limits();
}

void CollectiveLog::coarsen_to(int new_shift) {
  if (new_shift <= shift) {
    return;
  }
  for (Periods& periods : std::views::values(process_groups)) {
    for (auto& [index, period] : std::exchange(periods, {})) {
      add_period(periods, index >> (new_shift - shift), std::move(period));
    }
  }
  shift = new_shift;
}

void CollectiveLog::keep_within_limits() {
  for (Periods& periods : std::views::values(process_groups)) {
    while (periods.size() > kMostPeriods) {
      coarsen_to(shift + 1);
    }
    for (Period& period : std::views::values(periods)) {
      if (periods.size() > 2 && !period.call_ns.empty()) {
        period.call_ns = std::vector<std::int64_t>();
      }
    }
  }
}

PhaseTotals StepTotals::usual_phases() const {
  PhaseTotals usual = phases;
  if (usual.steps > first_step_phases.steps) {
    usual.steps -= first_step_phases.steps;
    for (const auto& [name, time_ns] : first_step_phases.time_ns) {
      usual.time_ns[name] = std::max<std::int64_t>(usual.time_ns[name] - time_ns, 0);
    }
  }
  return usual;
}

void StepTotals::add(const StepTotals& more) {
  phases.add(more.phases);
  first_step_phases.add(more.first_step_phases);
  early_phases.add(more.early_phases);
  device.add(more.device);
  first_step_device.add(more.first_step_device);
  collectives.add(more.collectives);
  flops += more.flops;
  validation_nodes += more.validation_nodes;
  validation_runs_backward = validation_runs_backward || more.validation_runs_backward;
}

}  // namespace stepscope::detail
