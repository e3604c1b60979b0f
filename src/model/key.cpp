#include "model/key.h"

namespace stepscope::detail {
namespace {

/// Its sizes are in the key, and again in the key's words.
std::size_t bytes_of_shape(const Shape& shape) {
  return shape.empty() ? sizeof(std::int64_t) : 2 * (shape.size() + 1) * sizeof(std::int64_t);
}

}  // namespace

std::size_t bytes_of(const Key& key) {
  constexpr std::size_t kRegistryBytes = 256;
  std::size_t bytes =
      sizeof(Key) + kRegistryBytes + (2 * key.name.size()) + key.phase.size() + key.layer.size();
  for (const std::string& range : key.ranges) {
    bytes += sizeof(std::string) + range.size();
  }
  for (const Input& input : key.inputs) {
    bytes += sizeof(Input) + bytes_of_shape(input.shape) + (input.values.size() * 16);
    for (const Shape& shape : input.list) {
      bytes += sizeof(Shape) + bytes_of_shape(shape);
    }
  }
  return bytes;
}

const Key& unowned_memory_key() {
  static const Key& key =
      *new Key{.name = std::string(kMemoryName)};  // It is used during exit too.
  return key;
}

}  // namespace stepscope::detail
