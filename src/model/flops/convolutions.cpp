// Each weight meets each position of the output once or, if transposed, of the input. That holds
// for any number of groups and dimensions.

#include <algorithm>
#include <cmath>

#include "model/flops/operands.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kStride = 3;
constexpr std::size_t kPadding = 4;
constexpr std::size_t kNowhere = SIZE_MAX;

/// Where an operator's signature has the other arguments.
struct Signature {
  bool transposed;
  std::size_t dilation;
  std::size_t output_padding;
  std::size_t groups;
};

/// A list of one stands for every dimension.
double setting(const Input& list, std::size_t dimension) {
  return list.values.empty()
             ? 0
             : static_cast<double>(list.values[std::min(dimension, list.values.size() - 1)]);
}

/// The batch's size times the image's. `shape` may have no batch.
double positions_in(std::span<const std::int64_t> shape, std::size_t dimensions) {
  return product_of(shape.last(dimensions)) *
         product_of(shape.first(shape.size() - dimensions - 1));
}

bool fits(const Shape& images, const Shape& weight) {
  return weight.size() > 2 && images.size() + 1 >= weight.size();
}

std::optional<Work> forward(const Operands& in, const Signature& signature) {
  const Shape& images = in.shape(0);
  const Shape& weight = in.shape(1);
  // Padding by name has no values, and is counted in the call that it leads to.
  if (!fits(images, weight) || in[kPadding].values.empty() || in[kStride].values.empty()) {
    return std::nullopt;
  }
  const std::size_t dimensions = weight.size() - 2;
  double outputs_per_channel = product_of(std::span(images).first(images.size() - dimensions - 1));
  for (std::size_t dimension = 0; dimension < dimensions; ++dimension) {
    const double size = in.size_from_end(0, dimensions - dimension);
    const double kernel = in.size_from_end(1, dimensions - dimension);
    const double reach = (setting(in[signature.dilation], dimension) * (kernel - 1)) + 1 -
                         (2 * setting(in[kPadding], dimension));
    const double stride = std::max(setting(in[kStride], dimension), 1.0);
    outputs_per_channel *=
        signature.transposed
            ? ((size - 1) * stride) + reach + setting(in[signature.output_padding], dimension)
            : std::floor((size - reach) / stride) + 1;
  }
  const double channels = signature.transposed
                              ? static_cast<double>(weight[1]) * setting(in[signature.groups], 0)
                              : static_cast<double>(weight[0]);
  const double positions =
      signature.transposed ? positions_in(images, dimensions) : outputs_per_channel;
  return Work{.flops = 2 * positions * in.elements(1),
              .bytes = in.bytes(3, outputs_per_channel * channels)};
}

/// The gradients of the input and of the weight each cost as much as going forward.
std::optional<Work> backward(const Operands& in) {
  const Input& transposed = in[7];
  const std::vector<std::int64_t>& wanted = in[10].values;
  const Shape& images = in.shape(setting(transposed, 0) != 0 ? 1 : 0);
  if (transposed.values.empty() || wanted.size() != 3 || !fits(images, in.shape(2))) {
    return std::nullopt;
  }
  const double for_input = wanted[0] != 0 ? 1 : 0;
  const double for_weight = wanted[1] != 0 ? 1 : 0;
  return Work{.flops = 2 * (for_input + for_weight) * in.elements(2) *
                       positions_in(images, in.shape(2).size() - 2),
              .bytes = in.bytes(3, (for_input * in.elements(1)) + (for_weight * in.elements(2)))};
}

}  // namespace

std::optional<Work> convolution_work(std::string_view name, const Operands& operands) {
  if (name == "conv1d" || name == "conv2d" || name == "conv3d") {
    return forward(operands,
                   {.transposed = false, .dilation = 5, .output_padding = kNowhere, .groups = 6});
  }
  if (name.starts_with("conv_transpose")) {
    return forward(operands, {.transposed = true, .dilation = 7, .output_padding = 5, .groups = 6});
  }
  if (name == "convolution" || name == "_convolution") {
    const bool transposed = setting(operands[6], 0) != 0;
    return forward(operands,
                   {.transposed = transposed, .dilation = 5, .output_padding = 7, .groups = 8});
  }
  return name == "convolution_backward" ? backward(operands) : std::nullopt;
}

}  // namespace stepscope::detail
