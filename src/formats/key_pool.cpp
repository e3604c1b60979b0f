#include "formats/key_pool.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "formats/collective_metadata.h"
#include "formats/frames_json.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"
#include "formats/json_fields.h"
#include "formats/trace/categories.h"
#include "formats/trace/value_members.h"
#include "model/flops/formulas.h"

namespace stepscope::detail {
namespace {

using Role = SliceMeaning::Role;

constexpr std::string_view kLegacyDevicePid = R"("CUDA functions")";

std::string decoded(std::string_view token) {
  const std::string_view text = unquoted(token);
  const bool is_plain = token.starts_with('"') && std::ranges::all_of(text, [](char byte) {
                          return byte != '\\' && static_cast<unsigned char>(byte) < 0x80;
                        });
  return is_plain ? std::string(text) : text_in(parse_leniently(token));
}

DeviceSync::Kind sync_kind_of(std::string_view name) {
  const auto* found = std::ranges::find(kSyncNames, name);
  return found == kSyncNames.end() ? DeviceSync::Kind::host_for_device
                                   : static_cast<DeviceSync::Kind>(found - kSyncNames.begin());
}

std::shared_ptr<const CollectiveArguments> collective_of(const EventArguments& arguments) {
  if (arguments.collective.empty()) {
    return nullptr;
  }
  return std::make_shared<CollectiveArguments>(
      CollectiveArguments{.name = decoded(arguments.collective),
                          .group = decoded(arguments.group),
                          .group_ranks = decoded(arguments.group_ranks),
                          .dtype = decoded(arguments.dtype),
                          .input_elements = parse_integer(arguments.input_elements).value_or(0),
                          .output_elements = parse_integer(arguments.output_elements).value_or(0)});
}

/// torch gives each as text, as in "[1, 1]" or "True".
void add_values(std::vector<Input>& inputs, std::string_view token) {
  const std::vector<std::string> texts = texts_in(parse_leniently(token));
  for (std::size_t index = 0; index < std::min(inputs.size(), texts.size()); ++index) {
    for (std::string_view rest = texts[index]; !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find_first_of("[], "));
      if (!word.empty()) {
        inputs[index].values.push_back(word == "True" ? 1 : parse_integer(word).value_or(0));
      }
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
  }
}

}  // namespace

std::shared_ptr<const CollectiveArguments> collective_in(const CollectiveMetadata& metadata) {
  RawEvent event;
  for (const auto& [key, value] : metadata) {
    event.arguments.push_back({.key = key, .value = value});
  }
  return collective_of(arguments_of(event));
}

const SliceMeaning& KeyPool::meaning_of(const EventFields& fields,
                                        const EventArguments& arguments) {
  signature_.assign(fields.category).append(1, fields.pid == kLegacyDevicePid ? '\1' : '\0');
  signature_ += fields.name;
  // Only the values that a formula needs tell rows apart. `with_values` keeps the others.
  const bool keeps_values = !arguments.values.empty() && needs_values(unquoted(fields.name));
  char tag = '\0';
  for (const std::string_view part :
       {arguments.dims, arguments.types, arguments.call_stack, arguments.span, arguments.validation,
        arguments.collective, arguments.group, arguments.group_ranks, arguments.dtype,
        arguments.input_elements, arguments.output_elements, arguments.layer, arguments.ranges,
        arguments.flops, arguments.bytes_moved, arguments.off_host, arguments.stack,
        keeps_values ? arguments.values : std::string_view()}) {
    ++tag;
    if (!part.empty()) {
      signature_.append(1, tag).append(part);
    }
  }
  const auto found = meanings_.find(signature_);
  return found != meanings_.end()
             ? found->second
             : meanings_.emplace(signature_, interpret(fields, arguments)).first->second;
}

SliceMeaning KeyPool::interpret(const EventFields& fields, const EventArguments& arguments) {
  const std::string spelling = decoded(fields.category);
  const std::string category = lower_case(spelling);
  std::string name = decoded(fields.name);
  if (category == "cuda_sync") {
    return {.role = Role::sync, .sync = sync_kind_of(name)};
  }
  if (is_ignored_category(category) || is_hidden(name)) {
    return {};
  }
  const bool is_legacy_work = fields.pid == kLegacyDevicePid;
  std::optional<RangeKind> kind = is_legacy_work ? RangeKind::kernel : kind_of_category(category);
  if (!kind) {
    return {.role = Role::unknown, .key = add({.name = spelling})};
  }
  if (kind == RangeKind::kernel && !is_legacy_work) {
    kind = kind_among_kernels(category, name);
    if (!kind) {
      return {};
    }
  }
  // Our traces keep a step's copy on a stream from passing for another step.
  if (kind == RangeKind::device_range && name == std::string(kImpostorPrefix).append(kStepName)) {
    name = kStepName;
  }
  if (name.starts_with(kStepPrefix)) {
    const auto step = parse_integer(std::string_view(name).substr(kStepPrefix.size()));
    if (step && is_operator_or_user_range(*kind)) {
      return {.role = Role::host, .key = step_key_, .step = *step};
    }
    name = step ? kStepName : name;
  }
  return {.role = is_on_device(*kind) ? Role::device : Role::host,
          .key = make_key(*kind, std::move(name), arguments)};
}

const Key* KeyPool::make_key(RangeKind kind, std::string name, const EventArguments& arguments) {
  const bool inferred = kind == RangeKind::user && decoded(arguments.span) == kInferredSpan;
  if (const auto span = inferred ? RangeKind::phase : kind_named(decoded(arguments.span));
      kind == RangeKind::user && span && (span == RangeKind::phase || is_aside(*span))) {
    kind = *span;
  }
  if (kind == RangeKind::hook && name.starts_with(kHookPrefix)) {
    name.erase(0, kHookPrefix.size());
  }
  // Early traces list the frames on each operator, innermost first.
  const std::string frames = decoded(arguments.call_stack);
  const Key* caller = nullptr;
  for (std::string_view rest = frames; !rest.empty();) {
    const std::size_t start = rest.rfind(';') + 1;
    caller = start < rest.size() ? frame(std::string(rest.substr(start)), caller) : caller;
    rest = rest.substr(0, std::max<std::size_t>(start, 1) - 1);
  }
  if (!arguments.stack.empty()) {
    caller =
        call_site(texts_in(parse_leniently(arguments.stack)), parse_leniently(arguments.location));
  }
  const bool is_compiled_region = names_compiled_region(name);
  const bool overflow = name == kOverflowName;
  std::vector<Input> inputs =
      inputs_from(parse_leniently(arguments.dims), parse_leniently(arguments.types));
  if (needs_values(name)) {
    add_values(inputs, arguments.values);
  }
  return add({.kind = kind,
              .in_validation = arguments.validation == "true",
              .overflow = overflow,
              .is_compiled_region = is_compiled_region,
              .name = std::move(name),
              .inputs = std::move(inputs),
              .caller = caller,
              .collective = collective_of(arguments),
              .inferred = inferred,
              .off_host = arguments.off_host == "true",
              .layer = decoded(arguments.layer),
              .ranges = texts_in(parse_leniently(arguments.ranges)),
              .work = work_from(parse_leniently(arguments.flops),
                                parse_leniently(arguments.bytes_moved))});
}

const Key* KeyPool::add(Key key) {
  key.id = static_cast<std::uint32_t>(keys_.size());
  return &keys_.emplace_back(std::move(key));
}

const Key* KeyPool::variant(const Variant& id, const auto& change) {
  const Key*& known = variants_[id];
  if (known == nullptr) {
    Key key = *std::get<0>(id);
    change(key);
    if (key.values) {
      key.without_values =
          hold(*variant({key.without_values.get(), std::get<1>(id), std::get<2>(id)}, change));
    }
    known = add(std::move(key));
  }
  return known;
}

const Key* KeyPool::with_caller(const Key* key, const Key* caller, bool finds_layer) {
  if (caller == nullptr && !(finds_layer && names_module_frame(key->name))) {
    return key;
  }
  constexpr int kWithLayer = 1000;  // Neither a kind nor a length.
  return variant({key, caller, finds_layer ? kWithLayer : 0}, [&](Key& copy) {
    copy.caller = caller;
    if (finds_layer) {
      constexpr std::size_t kLongestPath = 1000;
      copy.layer = caller != nullptr ? caller->layer : "";
      if (names_module_frame(copy.name) && copy.layer.size() < kLongestPath) {
        copy.layer += (copy.layer.empty() ? "" : ".") + copy.name.substr(kModuleFramePrefix.size());
      }
    }
  });
}

const Key* KeyPool::with_work(const Key* key) {
  with_work_.resize(std::max<std::size_t>(with_work_.size(), key->id + 1));
  const Key*& known = with_work_[key->id];
  if (known == nullptr) {
    constexpr int kWithWork = 1001;  // Neither a kind nor a length.
    const std::optional<Work> work = work_of(key->name, key->inputs);
    known = work ? variant({key, nullptr, kWithWork}, [&](Key& copy) { copy.work = work; }) : key;
  }
  return known;
}

const Key* KeyPool::with_values(const Key* key, const EventArguments& arguments) {
  if (!has_call_values(arguments) || !is_operator_or_user_range(key->kind)) {
    return key;
  }
  signature_.assign(reinterpret_cast<const char*>(&key->id), sizeof(key->id));
  signature_.append(arguments.values).append(1, '\0').append(arguments.keywords);
  if (const auto known = with_values_.find(signature_); known != with_values_.end()) {
    return known->second;
  }
  if (with_values_.size() == kMostValueSets) {
    return key;
  }
  Key copy = *key;
  copy.values = call_values_in(arguments, *key);
  copy.without_values = hold(*key);
  return with_values_[signature_] = copy.values ? add(std::move(copy)) : key;
}

const Key* KeyPool::with_kind(const Key* key, RangeKind kind) {
  return variant({key, nullptr, static_cast<int>(kind)}, [&](Key& copy) { copy.kind = kind; });
}

const Key* KeyPool::without_name_prefix(const Key* key, std::size_t length) {
  return variant({key, nullptr, -static_cast<int>(length)},
                 [&](Key& copy) { copy.name.erase(0, length); });
}

const Key* KeyPool::call_site(std::vector<std::string> stack, const JsonValue& location) {
  const Key*& key = call_sites_[stack];
  if (key == nullptr) {
    CallSite site{.stack = std::move(stack), .location = location_from(location)};
    key =
        add({.kind = RangeKind::frame, .site = std::make_shared<StoredCallSite>(std::move(site))});
  }
  return key;
}

const Key* KeyPool::frame(const std::string& name, const Key* caller) {
  const Key*& key = frames_[name];
  key = key != nullptr ? key : add({.kind = RangeKind::frame, .name = name});
  return with_caller(key, caller);
}

}  // namespace stepscope::detail
