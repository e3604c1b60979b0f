#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <stepscope/core.h>

#include <cmath>
#include <fstream>
#include <optional>
#include <sstream>

#include "support/checks.h"
#include "support/journal.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

TEST_CASE("A loss that is returned as a tensor is logged, so NaN is not saved") {
  const ScratchFolder folder;
  std::ostringstream console;
  Trainer trainer([](double loss) { return at::full({}, loss); });
  const auto& saver =
      trainer.add(std::make_shared<CheckpointHook>(CheckpointOptions{
                      .output_dir = folder.path(),
                      .save = [](const fs::path& path) { std::ofstream(path) << "weights"; },
                      .keep = 1,
                      .console = console}),
                  {.trigger = every(1)});
  trainer.fit(std::vector{1.0, std::nan("")});
  CHECK(saver.checkpoints().at(0).steps_done == 1);
}

TEST_CASE("Only a tensor that holds one real number is a loss") {
  constexpr double kNone = -1;
  std::string journal;
  std::vector<double> losses;
  Trainer trainer([](std::optional<at::Tensor>& result) { return result; });
  trainer.add<JournalHook>(journal).actions[")step"] = [&](Context& context) {
    losses.push_back(context.metric("loss").value_or(kNone));
  };
  trainer.fit(std::vector<std::optional<at::Tensor>>{at::full({1}, 2, at::kBFloat16),
                                                     at::full({2}, 1), at::Tensor(), std::nullopt,
                                                     at::empty({}, at::kMeta)});
  CHECK(losses == std::vector{2.0, kNone, kNone, kNone, kNone});
}
