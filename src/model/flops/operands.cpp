#include "model/flops/operands.h"

#include <algorithm>
#include <initializer_list>

namespace stepscope::detail {

std::int64_t element_bytes(std::string_view dtype) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, dtype) != names.end();
  };
  if (is_any({"ComplexDouble", "c10::complex<double>"})) {
    return 16;
  }
  if (is_any({"Double", "double", "Long", "long", "long int", "ComplexFloat",
              "c10::complex<float>"})) {
    return 8;
  }
  if (is_any({"Float", "float", "Int", "int"})) {
    return 4;
  }
  if (is_any({"Half", "c10::Half", "BFloat16", "c10::BFloat16", "Short", "short", "short int"})) {
    return 2;
  }
  return is_any({"Byte", "unsigned char", "Char", "signed char", "Bool", "bool"}) ||
                 dtype.find("Float8") != std::string_view::npos
             ? 1
             : 0;
}

double product_of(std::span<const std::int64_t> sizes) {
  double product = 1;
  for (const std::int64_t size : sizes) {
    product *= static_cast<double>(size);
  }
  return product;
}

const Input& Operands::operator[](std::size_t index) const {
  static const Input kMissing{};
  return index < inputs_.size() ? inputs_[index] : kMissing;
}

double Operands::size_from_end(std::size_t index, std::size_t place) const {
  const Shape& sizes = shape(index);
  return place <= sizes.size() ? static_cast<double>(sizes[sizes.size() - place]) : 1;
}

double Operands::bytes(std::size_t count, double written) const {
  double read = 0;
  double widest = 0;
  for (const Input& input : inputs_.first(std::min(count, inputs_.size()))) {
    const auto width =
        static_cast<double>(element_bytes(input.list.empty() ? input.type : input.list_type));
    if (input.list.empty()) {
      read += width * product_of(input.shape);
    }
    for (const Shape& item : input.list) {
      read += width * product_of(item);
    }
    // A Python number arrives as a double with no dimensions, and does not widen the result.
    const bool is_number = input.list.empty() && input.shape.empty() && widest > 0;
    widest = is_number ? widest : std::max(widest, width);
  }
  return read + (written * widest);
}

}  // namespace stepscope::detail
