#include "accounting/row_table.h"

#include <utility>

namespace stepscope::detail {

HeldKey RowKeys::key_for(RowId id) {
  id.thread = nullptr;
  if (const auto known = keys_.find(id); known != keys_.end()) {
    return known->second;
  }
  struct RowKey {
    Key key;
    // Their addresses are in the id, so they must not be given to other keys.
    HeldKey source;
    HeldKey span;
  };
  const auto made =
      std::make_shared<RowKey>(RowKey{.key = *id.key,
                                      .source = hold(*id.key),
                                      .span = id.span != nullptr ? hold(*id.span) : nullptr});
  Key& key = made->key;
  key.id = next_id_++;
  key.top_level = id.is_top_level != 0;
  key.in_backward = id.in_backward != 0;
  key.in_validation = key.in_validation || id.in_validation != 0;
  if (id.span != nullptr) {
    key.phase = id.span->span_name();
  } else {
    key.phase = key.in_validation ? kValidationName : name_of(id.phase);
  }
  move_outside_steps(key, id.outside);
  const HeldKey held(made, &key);
  key.self = held;
  charge(bytes_of(key));
  return keys_[id] = held;
}

void RowKeys::free_unused() {
  std::erase_if(keys_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::vector<RowTable::Row> RowTable::take_rows() {
  places_ = {};
  last_ = kNoCall;
  return std::exchange(rows_, {});
}

CallId RowTable::search(const RowId& id, const std::shared_ptr<const ThreadInfo>& thread) {
  auto place = places_.find(id);
  if (place == places_.end()) {
    HeldKey key = keys_->key_for(id);
    rows_.push_back({.id = id,
                     .entry = {.key = key.get(), .thread = thread},
                     .key = std::move(key),
                     .added_at = keys_->charge(kRowBytes / 2)});
    place = places_.emplace(id, static_cast<CallId>(rows_.size() - 1)).first;
  }
  if (last_ != kNoCall) {
    rows_[last_].next = place->second;
  }
  return place->second;
}

}  // namespace stepscope::detail
