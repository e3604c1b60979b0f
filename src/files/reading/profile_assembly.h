#pragma once

#include <stepscope/profile.h>

#include <optional>

#include "files/reading/input_files.h"

namespace stepscope::detail {

/// One profile from files that have been read. Throws `Refusal` if none is of `only_rank`.
Profile assemble_profile(InputFiles input, std::optional<std::int64_t> only_rank);

}  // namespace stepscope::detail
