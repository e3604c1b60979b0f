#pragma once

#include <stepscope/profile.h>

#include <optional>

#include "files/reading/input_files.h"

namespace stepscope::detail {

/// Takes the data out of one process's traces, or out of its summaries.
ProfileData join_files(std::vector<RecordedFile>& files);

/// One profile from files that have been read. Throws `Refusal` if none is of `only_rank`.
Profile assemble_profile(InputFiles input, std::optional<std::int64_t> only_rank);

}  // namespace stepscope::detail
