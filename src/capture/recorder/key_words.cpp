#include "capture/recorder/key_words.h"

#include <algorithm>

namespace stepscope::detail {
namespace {

constexpr std::size_t kNameStart = 2;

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

}  // namespace

void KeyWords::reset(std::string_view name, KeyContext context) {
  words_.assign(end_of_name(name.size()), 0);
  words_[0] = context.pack();
  words_[1] = name.size();
  std::ranges::copy(name, reinterpret_cast<char*>(&words_[kNameStart]));
}

void KeyWords::add_tensor(InputType dtype, std::span<const std::int64_t> sizes) {
  words_.push_back(input_tag(dtype, sizes.size()));
  words_.insert(words_.end(), sizes.begin(), sizes.end());
}

std::optional<std::size_t> KeyWords::caller_id(Words words) {
  const Words rest = words.subspan(end_of_name(words[1]));
  if (rest.empty() || static_cast<InputType>(rest.front()) != kCallerTag) {
    return std::nullopt;
  }
  return length_in(rest.front());
}

Key KeyWords::decode(Words words, std::span<const std::string> type_names) {
  const KeyContext context = KeyContext::unpack(words[0]);
  Key key{.kind = context.kind,
          .in_validation = context.in_validation,
          .top_level = context.top_level,
          .overflow = context.overflow,
          .name = std::string(reinterpret_cast<const char*>(&words[kNameStart]), words[1])};
  key.is_compiled_region = names_compiled_region(key.name);
  Words rest = words.subspan(end_of_name(key.name.size()) + (caller_id(words) ? 1 : 0));
  while (!rest.empty()) {
    const std::uint64_t tag = rest.front();
    const auto type = static_cast<InputType>(tag);
    Input& input = key.inputs.emplace_back();
    input.type = type < type_names.size() ? type_names[type] : "";
    if (type == kTensorListInput) {
      rest = rest.subspan(1);
      input.list.resize(length_in(tag));
      std::ranges::generate(input.list, [&] { return take_shape(rest); });
    } else {
      input.shape = take_shape(rest);
    }
  }
  return key;
}

}  // namespace stepscope::detail
