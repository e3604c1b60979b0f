// Operators that do a fixed amount for each element: arithmetic, activations, reductions,
// normalisation and copies.

#include <algorithm>
#include <array>

#include "model/flops/operands.h"

namespace stepscope::detail {
namespace {

enum class Form : std::uint8_t {
  broadcast,  ///< The result has the shape of all the operands together.
  like_first,
  reduction,  ///< Its result is too small to count.
  overwrite,  ///< Writes its first operand without reading it.
};

struct Family {
  std::string_view names;  ///< Each between spaces.
  double flops_per_element;
  std::size_t operands;  ///< What follows them is a setting, or the tensor for the result.
  Form form = Form::broadcast;
};

constexpr auto kFamilies = std::to_array<Family>({
    {" neg abs sqrt rsqrt square reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan tanh "
     "erf sigmoid sign floor ceil round relu relu6 leaky_relu elu selu gelu silu mish softplus "
     "hardtanh hardsigmoid hardswish threshold ",
     1, 1},
    {" add sub rsub mul div pow maximum minimum clamp_min clamp_max threshold_backward "
     "tanh_backward sigmoid_backward gelu_backward silu_backward mish_backward softplus_backward "
     "leaky_relu_backward hardtanh_backward hardsigmoid_backward hardswish_backward ",
     1, 2},
    {" clamp ", 1, 3},
    {" addcmul addcdiv lerp ", 3, 3},
    {" sum mean amax amin ", 1, 1, Form::reduction},
    {" norm linalg_vector_norm ", 2, 1, Form::reduction},
    {" softmax _softmax log_softmax _log_softmax ", 5, 1, Form::like_first},
    {" _softmax_backward_data _log_softmax_backward_data ", 4, 2, Form::like_first},
    {" batch_norm native_batch_norm instance_norm layer_norm native_layer_norm group_norm "
     "native_group_norm ",
     7, 1, Form::like_first},
    {" native_batch_norm_backward cudnn_batch_norm_backward native_layer_norm_backward "
     "native_group_norm_backward ",
     14, 2, Form::like_first},
    {" rms_norm _fused_rms_norm ", 4, 1, Form::like_first},
    {" _fused_rms_norm_backward ", 8, 2, Form::like_first},
    {" copy ", 0, 2, Form::overwrite},
    {" fill zero ", 0, 1, Form::overwrite},
});

double broadcast_elements(const Operands& in, std::size_t count) {
  std::size_t rank = 0;
  for (std::size_t index = 0; index < count; ++index) {
    rank = std::max(rank, in.shape(index).size());
  }
  double elements = 1;
  for (std::size_t place = 1; place <= rank; ++place) {
    double size = 1;
    for (std::size_t index = 0; index < count && size == 1; ++index) {
      size = in.size_from_end(index, place);
    }
    elements *= size;
  }
  return elements;
}

double elements_of(const Family& family, const Operands& in) {
  if (in[0].list.empty()) {
    return family.form == Form::broadcast ? broadcast_elements(in, family.operands)
                                          : in.elements(0);
  }
  double elements = 0;
  for (const Shape& shape : in[0].list) {
    elements += product_of(shape);
  }
  return elements;
}

/// Batch normalisation with running statistics only scales and shifts.
double flops_per_element(const Family& family, std::string_view name, const Operands& in) {
  constexpr std::size_t kTraining = 5;
  const bool only_scales = name.ends_with("batch_norm") && in[kTraining].values == Shape{0};
  return only_scales ? 2 : family.flops_per_element;
}

}  // namespace

std::optional<Work> elementwise_work(std::string_view name, const Operands& operands) {
  constexpr std::string_view kOverLists = "_foreach_";
  if (name.starts_with(kOverLists)) {
    name.remove_prefix(kOverLists.size());
    if (operands[0].list.empty()) {
      return std::nullopt;  // The list's shapes were not recorded.
    }
  }
  const std::string word = ' ' + std::string(name) + ' ';
  const auto* family = std::ranges::find_if(kFamilies, [&](const Family& each) {
    return each.names.find(word) != std::string_view::npos;
  });
  if (family == kFamilies.end()) {
    return std::nullopt;
  }
  const double elements = elements_of(*family, operands);
  const double written = family->form <= Form::like_first ? elements : 0;
  return Work{.flops = flops_per_element(*family, name, operands) * elements,
              .bytes = operands.bytes(family->operands, written)};
}

}  // namespace stepscope::detail
