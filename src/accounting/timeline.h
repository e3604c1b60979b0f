#pragma once

#include <vector>

#include "accounting/call_tree.h"
#include "accounting/intervals.h"
#include "accounting/steps.h"

namespace stepscope::detail {

/// What the analyses of one rank share. It points into the profile.
struct Timeline {
  explicit Timeline(const ProfileData& profile);

  const ProfileData* data;
  CallTree tree;
  std::vector<Step> steps;
  /// Between steps whose numbers are not consecutive, less any device work that was recorded there.
  TimeSet untraced;

  /// All but the loader's workers.
  std::vector<const CallThread*> step_threads;
  /// On those threads, in order of start: operators inside no other operator.
  std::vector<NodeIndex> outer_operators;
  /// The ranges of process groups, in order of start.
  std::vector<NodeIndex> collective_ranges;

  TimeSet validation;
  TimeSet data_waits;
  TimeSet runtime_calls;
  TimeSet host_collectives;
  TimeSet exposed_collectives;  ///< While no operator runs.
  /// Operators, user ranges and phases.
  TimeSet host_work;

  /// For each piece of device work: whether it is a kernel with a collective's name, and the
  /// collective's range that launched it.
  std::vector<bool> named_collective;
  std::vector<NodeIndex> launching_collective;

  [[nodiscard]] const std::vector<DeviceWork>& work() const { return data->device.work; }
  [[nodiscard]] bool is_communication(std::size_t index) const {
    return named_collective[index] ||
           (launching_collective[index] != kNoNode && work()[index].key->kind == RangeKind::kernel);
  }
};

}  // namespace stepscope::detail
