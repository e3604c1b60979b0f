#include <algorithm>

#include "analysis/findings/rules.h"

namespace stepscope::detail::rules {

Result data_parallel(const Evidence& run) {
  const std::size_t devices = run.device != nullptr ? run.device->devices.size() : 0;
  const bool is_used = std::ranges::any_of(run.entries, [](const StatisticsEntry* entry) {
    return entry->key->name == "DataParallel.forward";
  });
  if (!is_used || devices < 2) {
    return std::nullopt;
  }
  return Finding{
      .id = "data-parallel",
      .message = "DataParallel drives " + std::to_string(devices) +
                 " devices from one process, and copies the model to them in every step.",
      .change_in_cpp =
          "Run one process for each device, and all-reduce the gradients with "
          "c10d::ProcessGroupNCCL.",
      .change_in_python =
          "Use DistributedDataParallel, with one process for each device, under torchrun."};
}

}  // namespace stepscope::detail::rules
