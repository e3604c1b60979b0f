#include "accounting/folded_keys.h"

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include "model/roles.h"

namespace stepscope::detail {
namespace {

/// Whether the program chose the name, and so may have chosen any number of them.
bool is_marked(std::string_view phase) {
  return !phase.empty() && phase_named(phase) == Phase::none && phase != kValidationName &&
         std::ranges::find(kOutsideNames, phase) == kOutsideNames.end();
}

/// The parts of a key that folding changes.
struct Parts {
  std::string_view name;
  std::string_view phase;
  std::span<const std::string> ranges;
  const Key* caller;
};

Parts parts_at(const Key& key, Detail detail) {
  // Never destroyed, since operators may run during exit.
  static const Key& lost = *new Key{.kind = RangeKind::frame,
                                    .name = std::string(kOverflowName),
                                    .ranges = {std::string(kOverflowName)}};
  Parts parts{.name = key.name, .phase = key.phase, .ranges = key.ranges, .caller = key.caller};
  if (detail >= Detail::no_context) {
    parts.phase = is_marked(key.phase) ? kOverflowName : parts.phase;
    parts.ranges = key.ranges.empty() ? parts.ranges : lost.ranges;
    parts.caller = key.caller == nullptr ? nullptr : &lost;
  }
  if (detail == Detail::no_name && key.kind != RangeKind::validation &&
      key.kind != RangeKind::compilation) {
    parts.name = kOverflowName;
  }
  return parts;
}

}  // namespace

Detail less_detail(const Key& key, Detail detail) {
  if (detail >= Detail::no_context) {
    return Detail::no_name;
  }
  const bool has_context = is_marked(key.phase) || !key.ranges.empty() || key.caller != nullptr;
  return detail == Detail::all && has_context ? Detail::no_inputs : Detail::no_context;
}

std::string folded_identity(const Key& key, Detail detail) {
  const Parts parts = parts_at(key, detail);
  std::string identity;
  identity.reserve(128);
  const auto add_bytes = [&](auto value) {
    identity.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  const auto add_text = [&](std::string_view text) {
    add_bytes(text.size());
    identity += text;
  };
  add_bytes(detail);
  add_bytes(key.kind);
  for (const bool flag : {key.in_validation, key.outside_steps, key.top_level, key.in_backward,
                          key.off_host, key.work.has_value()}) {
    add_bytes(flag);
  }
  add_bytes(reinterpret_cast<std::uintptr_t>(parts.caller));
  add_text(parts.name);
  add_text(parts.phase);
  add_text(key.layer);
  for (const std::string& range : parts.ranges) {
    add_text(range);
  }
  return identity;
}

HeldKey folded_key(const Key& key, Detail detail) {
  struct Folded {
    Key key;
    HeldKey caller;
  };
  const Parts parts = parts_at(key, detail);
  const auto folded = std::make_shared<Folded>(
      Folded{.key = {.id = key.id,
                     .kind = key.kind,
                     .in_validation = key.in_validation,
                     .top_level = key.top_level,
                     .overflow = true,
                     .is_compiled_region = names_compiled_region(parts.name),
                     .name = std::string(parts.name),
                     .phase = std::string(parts.phase),
                     .caller = parts.caller,
                     .in_backward = key.in_backward,
                     .outside_steps = key.outside_steps,
                     .off_host = key.off_host,
                     .layer = key.layer,
                     .ranges = {parts.ranges.begin(), parts.ranges.end()},
                     .work = key.work ? std::optional(Work{}) : std::nullopt},
             .caller = parts.caller != nullptr ? hold(*parts.caller) : nullptr});
  return {folded, &folded->key};
}

}  // namespace stepscope::detail
