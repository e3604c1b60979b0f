#include "model/key_words.h"

#include <algorithm>
#include <utility>

#include "model/collective_words.h"
#include "model/flops/formulas.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kNameLength = 2;
constexpr std::size_t kNameStart = 3;

std::size_t end_of_name(std::size_t name_bytes) {
  return kNameStart + (name_bytes / sizeof(std::uint64_t)) + 1;
}

std::size_t length_in(std::uint64_t tag) {
  return tag >> 8U;
}

Shape take_shape(Words& rest) {
  const Words sizes = rest.subspan(1, length_in(rest.front()));
  rest = rest.subspan(1 + sizes.size());
  return {sizes.begin(), sizes.end()};
}

std::shared_ptr<const CallValues> values_from(Words characters, std::size_t input_count) {
  const auto take_text = [&] {
    std::string text;
    for (; !characters.empty() && characters.front() != 0; characters = characters.subspan(1)) {
      text += static_cast<char>(characters.front());
    }
    characters = characters.subspan(characters.empty() ? 0 : 1);
    return text;
  };
  std::vector<std::string> inputs(input_count);
  std::ranges::generate(inputs, take_text);
  std::map<std::string, std::string> keywords;
  while (!characters.empty()) {
    std::string& value = keywords[take_text()];
    value = take_text();
  }
  return std::make_shared<CallValues>(
      CallValues{.inputs = std::move(inputs), .keywords = std::move(keywords)});
}

}  // namespace

void KeyWords::reset(std::string_view name, KeyContext context) {
  words_.assign(end_of_name(name.size()), 0);
  words_[0] = context.pack();
  words_[1] = context.owner.pack();
  words_[kNameLength] = name.size();
  std::ranges::copy(name, reinterpret_cast<char*>(&words_[kNameStart]));
}

void KeyWords::add_tensor(InputType dtype, std::span<const std::int64_t> sizes) {
  words_.push_back(input_tag(dtype, sizes.size()));
  words_.insert(words_.end(), sizes.begin(), sizes.end());
}

std::optional<std::size_t> KeyWords::caller_id(Words words) {
  const Words rest = words.subspan(end_of_name(words[kNameLength]));
  if (rest.empty() || static_cast<InputType>(rest.front()) != kCallerTag) {
    return std::nullopt;
  }
  return length_in(rest.front());
}

Words KeyWords::without_values(Words words) {
  std::size_t place = end_of_name(words[kNameLength]);
  while (place < words.size() && static_cast<InputType>(words[place]) != kCallValuesTag) {
    const auto type = static_cast<InputType>(words[place]);
    place += 1 + (type == kCallerTag || type == kTensorListInput ? 0 : length_in(words[place]));
  }
  return words.first(place);
}

Key KeyWords::decode(Words words, std::span<const std::string> type_names) {
  const KeyContext context = KeyContext::unpack(words);
  Key key{
      .kind = context.kind,
      .in_validation = context.in_validation,
      .name = std::string(reinterpret_cast<const char*>(&words[kNameStart]), words[kNameLength]),
      .inferred = context.inferred,
      .updates_parameter = context.updates_parameter,
      .off_host = context.off_host};
  key.is_compiled_region = names_compiled_region(key.name);
  const auto name_of_type = [&](std::uint64_t tag) {
    const auto type = static_cast<InputType>(tag);
    return type < type_names.size() ? type_names[type] : "";
  };
  Words rest = words.subspan(end_of_name(key.name.size()) + (caller_id(words) ? 1 : 0));
  while (!rest.empty()) {
    const std::uint64_t tag = rest.front();
    const auto type = static_cast<InputType>(tag);
    if (type == kCallValuesTag) {
      key.values = values_from(rest.subspan(1), key.inputs.size());
      break;
    }
    if (type == kValuesTag) {
      key.inputs.back().values = take_shape(rest);
      continue;
    }
    if (type == kCollectiveTag) {
      key.collective = std::make_shared<CollectiveArguments>(decode_collective(take_shape(rest)));
      continue;
    }
    Input& input = key.inputs.emplace_back();
    input.type = name_of_type(tag);
    if (type == kTensorListInput) {
      rest = rest.subspan(1);
      input.list.resize(length_in(tag));
      input.list_type = input.list.empty() ? "" : name_of_type(rest.front());
      std::ranges::generate(input.list, [&] { return take_shape(rest); });
    } else {
      input.shape = take_shape(rest);
    }
  }
  if (context.counts_work) {
    key.work = work_of(key.name, key.inputs);
  }
  return key;
}

}  // namespace stepscope::detail
