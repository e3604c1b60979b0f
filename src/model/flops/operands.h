#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "model/key.h"

namespace stepscope::detail {

/// From either of torch's spellings, "Float" or "float". 0 if unknown.
std::int64_t element_bytes(std::string_view dtype);

double product_of(std::span<const std::int64_t> sizes);

/// A call's inputs. They may come from any file, so one that is missing reads as empty.
class Operands {
 public:
  explicit Operands(std::span<const Input> inputs) : inputs_(inputs) {}

  const Input& operator[](std::size_t index) const;
  [[nodiscard]] const Shape& shape(std::size_t index) const { return (*this)[index].shape; }
  [[nodiscard]] double elements(std::size_t index) const { return product_of(shape(index)); }
  /// Counting from the last dimension, which is 1. A dimension that is missing has size 1.
  [[nodiscard]] double size_from_end(std::size_t index, std::size_t place) const;

  /// For a call that reads its first `count` inputs once, and writes `written` elements of the
  /// widest of their types.
  [[nodiscard]] double bytes(std::size_t count, double written) const;

 private:
  std::span<const Input> inputs_;
};

// Each takes a name with no "aten::" before it, and no "_" after it.
std::optional<Work> product_work(std::string_view name, const Operands& operands);
std::optional<Work> convolution_work(std::string_view name, const Operands& operands);
std::optional<Work> elementwise_work(std::string_view name, const Operands& operands);

}  // namespace stepscope::detail
