#include "model/key.h"

#include <algorithm>

namespace stepscope::detail {
namespace {

/// Its sizes are in the key, and again in the key's words.
std::size_t bytes_of_shape(const Shape& shape) {
  return shape.empty() ? sizeof(std::int64_t) : 2 * (shape.size() + 1) * sizeof(std::int64_t);
}

}  // namespace

std::vector<std::string> Key::stack(std::size_t depth) const {
  std::vector<std::string> names;
  if (depth > 0 && caller != nullptr && caller->site) {
    const std::vector<std::string>& all = caller->site->get().stack;
    names.assign(all.begin(),
                 all.begin() + static_cast<std::ptrdiff_t>(std::min(depth, all.size())));
    return names;
  }
  for (const Key* frame = caller; frame != nullptr && names.size() < depth; frame = frame->caller) {
    names.push_back(frame->name);
  }
  return names;
}

std::optional<Location> Key::location() const {
  if (caller != nullptr && caller->site) {
    return caller->site->get().location;
  }
  std::vector<Frame> frames;
  for (const Key* frame = caller;
       frame != nullptr && (frames.empty() || frames.back().origin != Origin::user);
       frame = frame->caller) {
    frames.push_back(parse_frame(frame->name));
  }
  std::ranges::reverse(frames);
  return CallSite::of(frames).location;
}

std::size_t bytes_of(const Key& key) {
  constexpr std::size_t kRegistryBytes = 256;
  std::size_t bytes =
      sizeof(Key) + kRegistryBytes + (2 * key.name.size()) + key.phase.size() + key.layer.size();
  constexpr std::size_t kUsualSiteBytes = 2048;
  bytes += key.site ? kUsualSiteBytes : 0;
  for (const std::string& range : key.ranges) {
    bytes += sizeof(std::string) + range.size();
  }
  for (const Input& input : key.inputs) {
    bytes += sizeof(Input) + bytes_of_shape(input.shape) + (input.values.size() * 16);
    for (const Shape& shape : input.list) {
      bytes += sizeof(Shape) + bytes_of_shape(shape);
    }
  }
  if (key.values) {
    constexpr std::size_t kUsualValueBytes = 96;  // In the key, and again in the key's words.
    const auto& keywords = key.values->keywords;
    bytes += kUsualValueBytes * (1 + key.inputs.size() + (keywords ? 2 * keywords->size() : 0));
  }
  return bytes;
}

const Key& unowned_memory_key() {
  static const Key& key =
      *new Key{.name = std::string(kMemoryName)};  // It is used during exit too.
  return key;
}

}  // namespace stepscope::detail
