#include <algorithm>

#include "analysis/findings/rules.h"
#include "base/names.h"

namespace stepscope::detail::rules {

Result data_loader(const Evidence& run) {
  // While a device is still busy, the host's wait costs nothing.
  const double wait_us = run.device != nullptr
                             ? run.parts.data_loader
                             : std::min(run.phase_us(kDataPhase), run.step_us - run.kernel_us);
  if (!run.is_over(0.05, wait_us)) {
    return std::nullopt;
  }
  const bool has_workers =
      run.rank->loader_workers_us > 0 ||
      std::ranges::any_of(run.entries, [](const StatisticsEntry* entry) {
        return entry->key->name.find("_MultiProcessingDataLoaderIter") != std::string::npos;
      });
  return Finding{
      .id = "data-loader",
      .message = "Training waits for data for " + run.of_a_step(wait_us) + "." +
                 (has_workers ? " The loader has workers, but they do not keep up." : ""),
      .change_in_cpp =
          "Load batches in the background, with more workers: DataLoaderOptions().workers(4). If "
          "they are busy already, make a sample cheaper to read.",
      .change_in_python =
          "Load batches in the background, with more workers: DataLoader(num_workers=4, "
          "persistent_workers=True), and pin_memory=True for a GPU. If they are busy already, make "
          "a sample cheaper to read.",
      .estimated_saving_us = wait_us};
}

}  // namespace stepscope::detail::rules
