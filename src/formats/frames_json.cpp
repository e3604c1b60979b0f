#include "formats/frames_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "formats/json_fields.h"

namespace stepscope::detail {

std::string frames_json(const std::vector<Frame>& frames) {
  std::string out = "[";
  for (const Frame& frame : frames) {
    fmt::format_to(std::back_inserter(out), R"({}[{},{},{},"{}"])", out.size() > 1 ? "," : "",
                   json_string(frame.location.file), frame.location.line,
                   json_string(frame.location.function),
                   kOriginNames[static_cast<std::size_t>(frame.origin)]);
  }
  return out + ']';
}

std::vector<Frame> frames_from(const JsonValue& json) {
  std::vector<Frame> frames;
  for (const JsonValue& frame : items_of(json)) {
    frames.push_back({.location = {.file = text_in(item_at(frame, 0)),
                                   .line = std::max<std::int64_t>(integer_in(item_at(frame, 1)), 0),
                                   .function = text_in(item_at(frame, 2))},
                      .origin = named(kOriginNames, item_at(frame, 3), Origin::system)});
  }
  return frames;
}

std::optional<Location> location_from(const JsonValue& json) {
  if (!json.is_object()) {
    return std::nullopt;
  }
  return Location{.file = text_in(member_of(json, "file")),
                  .line = std::max<std::int64_t>(integer_in(member_of(json, "line")), 0),
                  .function = text_in(member_of(json, "function"))};
}

}  // namespace stepscope::detail
