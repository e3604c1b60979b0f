// Prints what each built-in hook adds to a step that only logs three metrics.

#include <stepscope/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <memory>
#include <ranges>

#include "support/trace_files.h"

using namespace stepscope;

namespace {

constexpr int kSteps = 20'000;

double microseconds_a_step(const std::shared_ptr<Hook>& hook) {
  Loop loop;
  if (hook) {
    loop.add(hook);
  }
  for (const int step : loop.epoch(std::views::iota(0, kSteps))) {
    loop.log("loss", 1.0 / (step + 1));
    loop.log("accuracy", 0.5);
    loop.log("rate", 3e-4);
  }
  loop.finish();
  return loop.context().run_duration().count() * 1e6 / kSteps;
}

double median_of(const auto& measure) {
  std::array<double, 11> rounds{};
  std::ranges::generate(rounds, measure);
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

template <class T, class Options>
void report(const char* label, const Options& options) {
  const double added = median_of([&] {
    return microseconds_a_step(std::make_shared<T>(options)) - microseconds_a_step(nullptr);
  });
  std::printf("%-40s%8.2f\n", label, added);
}

}  // namespace

int main() try {
  const test::ScratchFolder folder;
  const Console silent([](std::string_view /*text*/) {});
  const auto save = [](const std::filesystem::path& path) { std::ofstream(path) << "weights"; };

  std::printf("\nMicroseconds a step\n%-40s%8.2f\n", "a loop with no hook",
              median_of([] { return microseconds_a_step(nullptr); }));
  report<LambdaHook>("LambdaHook adds", LambdaOptions{});
  report<TimerHook>("TimerHook", TimerOptions{.console = silent});
  report<SystemMonitorHook>("SystemMonitorHook", SystemMonitorOptions{});
  report<SystemMonitorHook>("SystemMonitorHook, when it samples",
                            SystemMonitorOptions{.interval = {}});
  report<ProgressHook>("ProgressHook", ProgressOptions{.console = silent});
  report<CsvLogHook>("CsvLogHook", CsvLogOptions{.path = folder / "log.csv"});
  report<TensorBoardHook>("TensorBoardHook", TensorBoardOptions{.log_dir = folder.path()});
  report<EarlyStoppingHook>("EarlyStoppingHook", EarlyStoppingOptions{.console = silent});
  report<NanGuardHook>("NanGuardHook", NanGuardOptions{});
  report<CheckpointHook>("CheckpointHook, between saves",
                         CheckpointOptions{.output_dir = folder.path(), .save = save});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
