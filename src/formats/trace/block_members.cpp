#include "formats/trace/block_members.h"

#include <memory>
#include <utility>

#include "formats/frames_json.h"
#include "formats/json/json_value.h"
#include "formats/json_fields.h"
#include "tables/lines.h"

namespace stepscope::detail {
namespace {

HeldKey key_for_text(std::map<std::string, HeldKey, std::less<>>& keys, std::string_view text,
                     const auto& fill) {
  if (const auto known = keys.find(text); known != keys.end()) {
    return known->second;
  }
  const auto key = std::make_shared<Key>();
  key->self = key;
  fill(*key, parse_leniently(text));
  return keys.emplace(text, key).first->second;
}

}  // namespace

std::string block_members(const AllocationRecord& record) {
  if (record.is_note()) {
    return R"(,"Note":)" + json_string(kBlockNoteNames[static_cast<std::size_t>(record.note)]) +
           (record.is_older ? R"(,"Older":1)" : "") +
           (record.key ? R"(,"Layer":)" + json_string(record.key->layer) : "");
  }
  if (record.key && record.key->site && record.key->site->get().location) {
    return R"(,"Location":)" + json_text(location_json(record.key->site->get().location));
  }
  return "";
}

void BlockMemberReader::read(const EventArguments& arguments, AllocationRecord& record) {
  if (!arguments.note.empty()) {
    // A note of a later release must not pass for an allocation. A refusal changes no figure.
    record.note = named(kBlockNoteNames, parse_leniently(arguments.note), BlockNote::refused);
    record.is_older = !arguments.is_older.empty();
    if (!arguments.layer.empty()) {
      record.key = key_for_text(layers_, arguments.layer,
                                [](Key& key, const JsonValue& name) { key.layer = text_in(name); });
    }
  } else if (!arguments.location.empty()) {
    record.key = key_for_text(lines_, arguments.location, [](Key& key, const JsonValue& line) {
      key.site = std::make_shared<StoredCallSite>(CallSite{.location = location_from(line)});
    });
  }
}

}  // namespace stepscope::detail
