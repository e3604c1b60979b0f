#include "analysis/analyses.h"

namespace stepscope::detail {

std::vector<StepParts> split_steps(const Timeline& timeline) {
  IntervalList kernels;
  IntervalList copies;
  IntervalList fills;
  IntervalList collective_kernels;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    if (work.key->kind == RangeKind::kernel) {
      (timeline.is_communication(index) ? collective_kernels : kernels).add(interval_of(work));
    } else {
      (work.key->kind == RangeKind::copy ? copies : fills).add(interval_of(work));
    }
  }

  std::vector<StepParts> steps;
  IntervalList windows;
  for (const Step& step : timeline.steps) {
    steps.push_back({.total = to_microseconds(step.window.length())});
    windows.add(step.window);
  }
  TimeSet unclaimed(std::move(windows));
  const auto claim = [&](double StepParts::* part, const TimeSet& covered) {
    const TimeSet claimed = unclaimed & covered;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      steps[index].*part += to_microseconds(claimed.length_in(timeline.steps[index].window));
    }
    unclaimed = unclaimed - claimed;
  };
  claim(&StepParts::kernel, TimeSet(std::move(kernels)));
  claim(&StepParts::memcpy, TimeSet(std::move(copies)));
  claim(&StepParts::memset, TimeSet(std::move(fills)));
  claim(&StepParts::communication, TimeSet(std::move(collective_kernels)));
  claim(&StepParts::communication, timeline.host_collectives);
  claim(&StepParts::runtime, timeline.runtime_calls);
  claim(&StepParts::data_loader, timeline.data_waits);
  claim(&StepParts::cpu_exec, timeline.host_work);
  claim(&StepParts::other, unclaimed);
  return steps;
}

}  // namespace stepscope::detail
