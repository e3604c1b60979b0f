#include "formats/trace/value_members.h"

#include <utility>

#include "base/json_output.h"
#include "base/text.h"
#include "formats/json/json_value.h"

namespace stepscope::detail {

std::string value_members(const Key& key) {
  if (!key.values) {
    return {};
  }
  std::string members = R"(,"Concrete Inputs":)" + json_text(key.values->inputs);
  if (const auto& keywords = key.values->keywords) {
    Json object = Json::object();
    for (const auto& [name, value] : *keywords) {
      object[valid_utf8(name)] = value;
    }
    members += R"(,"Keyword Inputs":)" + json_text(object);
  }
  return members;
}

bool has_call_values(const EventArguments& arguments) {
  // The first character that is no punctuation of a list of empty strings should be its last.
  const std::string_view list = arguments.values;
  return !arguments.keywords.empty() ||
         (!list.empty() && list.find_first_not_of("\", \r\n\t", 1) < list.size() - 1);
}

std::shared_ptr<const CallValues> call_values_in(const EventArguments& arguments, const Key& key) {
  CallValues values{.inputs = texts_in(parse_leniently(arguments.values))};
  if (values.inputs.size() != key.inputs.size()) {
    return nullptr;
  }
  if (const JsonValue object = parse_leniently(arguments.keywords); object.is_object()) {
    auto& keywords = values.keywords.emplace();
    for (const auto& [name, value] : object.items()) {
      keywords[name] = text_in(value);
    }
  }
  return std::make_shared<CallValues>(std::move(values));
}

}  // namespace stepscope::detail
