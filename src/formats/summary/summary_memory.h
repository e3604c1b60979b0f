#pragma once

#include "base/json_output.h"
#include "formats/json/json_value.h"
#include "model/memory_use.h"

// One device's item in a summary's "memory".

namespace stepscope::detail {

Json memory_use_json(const MemoryUse& use);
MemoryUse memory_from(const JsonValue& json);

}  // namespace stepscope::detail
