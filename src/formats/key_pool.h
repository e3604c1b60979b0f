#pragma once

#include <ankerl/unordered_dense.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/json/json_value.h"
#include "formats/trace/event_fields.h"
#include "model/device.h"
#include "model/key.h"

namespace stepscope::detail {

/// What a slice's category, name and inputs amount to.
struct SliceMeaning {
  enum class Role : std::uint8_t { host, device, sync, ignored, unknown };

  Role role = Role::ignored;
  /// For an unknown slice, its name is the category.
  const Key* key = nullptr;
  std::int64_t step = 0;
  DeviceSync::Kind sync{};
};

/// The keys of the files that one thread reads. Text is decoded only the first time it is seen.
class KeyPool {
 public:
  const SliceMeaning& meaning_of(const EventFields& fields, const EventArguments& arguments);

  const Key* add(Key key);
  /// The variant of `key` that differs in one field.
  /// With `finds_layer`, its layer is the path of the modules' frames.
  const Key* with_caller(const Key* key, const Key* caller, bool finds_layer = false);
  /// The same key if it has no formula.
  const Key* with_work(const Key* key);
  /// The same key if the event has no values, or the files have had too many different ones.
  const Key* with_values(const Key* key, const EventArguments& arguments);
  const Key* with_kind(const Key* key, RangeKind kind);
  const Key* without_name_prefix(const Key* key, std::size_t length);
  const Key* frame(const std::string& name, const Key* caller);
  /// The frame for a whole stack, whose innermost frame comes first.
  const Key* call_site(std::vector<std::string> stack, const JsonValue& location);
  /// By the text of an entry's members, less its figures. A job's ranks have the same.
  std::unordered_map<std::string, const Key*>& summary_keys() { return summary_keys_; }

 private:
  using Variant = std::tuple<const Key*, const Key*, int>;

  SliceMeaning interpret(const EventFields& fields, const EventArguments& arguments);
  const Key* make_key(RangeKind kind, std::string name, const EventArguments& arguments);
  const Key* variant(const Variant& id, const auto& change);

  std::deque<Key> keys_;
  std::string signature_;
  ankerl::unordered_dense::segmented_map<std::string, SliceMeaning> meanings_;
  std::unordered_map<std::string, const Key*> summary_keys_;
  std::map<Variant, const Key*> variants_;
  std::vector<const Key*> with_work_;  ///< By id.
  ankerl::unordered_dense::map<std::string, const Key*> with_values_;
  std::map<std::string, const Key*> frames_;
  std::map<std::vector<std::string>, const Key*> call_sites_;
  const Key* step_key_ = add({.kind = RangeKind::step, .name = std::string(kStepName)});
};

}  // namespace stepscope::detail
