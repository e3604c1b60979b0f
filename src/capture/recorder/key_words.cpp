#include "capture/recorder/key_words.h"

#include <algorithm>

namespace stepscope::detail {
namespace {

std::size_t length_in(std::uint64_t tag) {
  return tag >> 8U;
}

Shape take_shape(Words& rest) {
  const Words sizes = rest.subspan(1, length_in(rest.front()));
  rest = rest.subspan(1 + sizes.size());
  return {sizes.begin(), sizes.end()};
}

}  // namespace

Key KeyWords::decode(Words words, std::span<const std::string> type_names) {
  const KeyContext context = KeyContext::unpack(words[0]);
  Key key{.kind = context.kind,
          .in_validation = context.in_validation,
          .top_level = context.top_level,
          .overflow = context.overflow,
          .name = std::string(name_in(words))};
  Words rest = words.subspan(kNameStart + (key.name.size() / kWordBytes) + 1);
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

void KeyWords::grow(std::size_t needed) {
  buffer_.resize(std::max<std::size_t>(2 * needed, 128));
}

}  // namespace stepscope::detail
