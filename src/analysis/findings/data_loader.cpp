#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/names.h"

namespace stepscope::detail::rules {

namespace {

bool is_loading(const SampleView& sample) {
  return sample.context->phase == kDataPhase;
}

}  // namespace

Result data_loader(const Evidence& run) {
  const bool is_marked = run.totals->phases.time_ns.contains(kDataPhase);  // Or else sampled.
  // While a device is still busy, the host's wait costs nothing.
  const double wait_us = run.device != nullptr
                             ? run.parts.data_loader
                             : std::min(run.phase_us(kDataPhase), run.step_us - run.kernel_us);
  if (!run.is_over(0.05, wait_us)) {
    return std::nullopt;
  }
  const SampleShare in_workers(run, [](const SampleView& each) {
    return !each.context->on_loop_thread && is_loading(each);
  });
  const SampleShare loading =
      in_workers.main_line() != nullptr ? in_workers : SampleShare(run, is_loading);
  const LineRow* line = loading.main_line();
  const bool has_workers =
      in_workers.main_line() != nullptr || run.rank->loader_workers_us > 0 ||
      std::ranges::any_of(run.entries, [](const StatisticsEntry* entry) {
        return entry->key->name.find("_MultiProcessingDataLoaderIter") != std::string::npos;
      });
  return Finding{
      .id = "data-loader",
      .message = "Training waits for data for " +
                 std::string(is_marked || run.device != nullptr ? "" : "about ") +
                 run.of_a_step(wait_us) + "." +
                 (has_workers ? " The loader has workers, but they do not keep up." : "") +
                 (line == nullptr
                      ? ""
                      : " Of the loader's time, " +
                            spoken_share(line->time_us, to_microseconds(loading.time.total_ns())) +
                            " is at " + spoken_place(line->location) + loading.basis() + "."),
      .change_in_cpp =
          "Load batches in the background, with more workers: DataLoaderOptions().workers(4). If "
          "they are busy already, make a sample cheaper to read.",
      .change_in_python =
          "Load batches in the background, with more workers: DataLoader(num_workers=4, "
          "persistent_workers=True), and pin_memory=True for a GPU. If they are busy already, make "
          "a sample cheaper to read.",
      .estimated_saving_us = wait_us,
      .location = loading.location()};
}

}  // namespace stepscope::detail::rules
