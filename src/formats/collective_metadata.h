#pragma once

#include <stepscope/export.h>

#include <memory>
#include <string>
#include <unordered_map>

#include "model/key.h"

namespace stepscope::detail {

/// What LibTorch notes on a `record_param_comms`. It is what torch writes into that event's
/// arguments in a trace: each value is JSON text.
using CollectiveMetadata = std::unordered_map<std::string, std::string>;

/// Reads it as the trace reader would. Null if it names no collective.
STEPSCOPE_API std::shared_ptr<const CollectiveArguments> collective_in(
    const CollectiveMetadata& metadata);

}  // namespace stepscope::detail
