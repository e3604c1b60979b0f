#pragma once

#include <stepscope/export.h>

#include "model/samples.h"

namespace stepscope::detail {

/// Reads the source round the user's slowest lines, and adds what `source` lacks of it. Files that
/// cannot be read are passed over.
STEPSCOPE_API void add_source_of_hot_lines(const SampleSets& sets, SourceLines& source);

}  // namespace stepscope::detail
