#pragma once

#include <stepscope/load.h>
#include <stepscope/profile.h>

#include "run_folder/input_files.h"

namespace stepscope::detail {

/// Takes the data out of one process's traces, or out of its summaries.
ProfileData join_files(std::vector<RecordedFile>& files);

/// One profile from files that have been read. Throws `Refusal` if none is of the rank asked for.
Profile assemble_profile(InputFiles input, const LoadOptions& options);

}  // namespace stepscope::detail
