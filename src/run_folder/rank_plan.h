#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "run_folder/input_files.h"

namespace stepscope::detail {

/// The files of one process, each kind in order of time.
struct ProcessFiles {
  std::vector<RecordedFile> summaries{};
  std::vector<RecordedFile> traces{};
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Processes that ran one after another as the same rank.
struct RankFiles {
  std::int64_t rank = 0;
  std::vector<ProcessFiles> processes{};
};

/// A merged trace repeats the traces that it was made from, so it is read only without them.
void drop_merged_beside_others(std::vector<RecordedFile>& files, std::vector<std::string>& notices);

/// Sorts files into ranks, in order, leaving out those that repeat others. What was left out,
/// joined or renumbered is added to `notices`.
std::vector<RankFiles> plan_ranks(std::vector<RecordedFile> files,
                                  std::vector<std::string>& notices);

}  // namespace stepscope::detail
