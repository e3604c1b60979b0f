#pragma once

#include <cstddef>
#include <vector>

#include "formats/recorded_file.h"
#include "run_folder/runs.h"

namespace stepscope::detail {

struct SortedFiles {
  std::vector<RunPart> parts{};
  std::vector<std::size_t> part_of_file{};
};

/// Sorts files by which start of a profiler, in which process, they come from.
SortedFiles sort_into_parts(const std::vector<const RecordedFile*>& files);

}  // namespace stepscope::detail
