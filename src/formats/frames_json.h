#pragma once

#include <stepscope/export.h>

#include <optional>
#include <string>
#include <vector>

#include "formats/json/json_value.h"
#include "model/frame.h"

namespace stepscope::detail {

/// A list of `[file, line, function, origin]`.
STEPSCOPE_API std::string frames_json(const std::vector<Frame>& frames);
std::vector<Frame> frames_from(const JsonValue& json);
/// None unless `json` is an object.
std::optional<Location> location_from(const JsonValue& json);

}  // namespace stepscope::detail
