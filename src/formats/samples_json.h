#pragma once

#include <stepscope/export.h>

#include <string>
#include <string_view>

#include "model/samples.h"

namespace stepscope::detail {

enum class WithSource : bool { no, yes };

/// The value of `samples` in a summary or an exported trace. docs/files.md describes it.
STEPSCOPE_API std::string samples_json(const SampleSets& sets, WithSource wanted = WithSource::yes);

/// Whatever is damaged in it is left out.
STEPSCOPE_API SampleSets samples_from(std::string_view json);

}  // namespace stepscope::detail
