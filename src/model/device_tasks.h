#pragma once

#include <stepscope/export.h>

#include <optional>
#include <string_view>

#include "model/key.h"

// Some devices list their transfers and waits along with their kernels, so only a name can tell
// them apart.

namespace stepscope::detail {

/// For a task that may be of any kind. Nothing for a wait or a signal, which is not work.
STEPSCOPE_API std::optional<RangeKind> kind_of_task(std::string_view name);

/// The same for a task that its source calls a kernel. People name their kernels freely, so this
/// takes only names such as "EVENT_WAIT" and "Memcpy HtoD" for anything else.
STEPSCOPE_API std::optional<RangeKind> kind_of_kernel(std::string_view name);

}  // namespace stepscope::detail
