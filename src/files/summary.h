#pragma once

#include <string>

#include "files/output_file.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Writes the statistics in full, so that any grouping can be made from the file later.
void write_summary(OutputFile& file, const ProfileData& data, const std::string& worker);

}  // namespace stepscope::detail
