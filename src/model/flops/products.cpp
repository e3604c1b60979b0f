// Matrix products, and what is made of them: attention and fused recurrent layers.

#include <algorithm>
#include <array>

#include "model/flops/operands.h"

namespace stepscope::detail {
namespace {

/// The left factor is input `kLeft`, and the right one follows it. Vectors count as matrices.
template <std::size_t kLeft, bool kSumsBatch = false>
std::optional<Work> matrix_product(const Operands& in) {
  if (in.shape(kLeft).empty() || in.shape(kLeft + 1).empty()) {
    return std::nullopt;
  }
  const double columns = in.shape(kLeft + 1).size() > 1 ? in.size_from_end(kLeft + 1, 1) : 1;
  const double batch = kSumsBatch ? 1 : in.size_from_end(kLeft, 3);
  return Work{.flops = 2 * in.elements(kLeft) * columns,
              .bytes = in.bytes(kLeft + 2, batch * in.size_from_end(kLeft, 2) * columns)};
}

/// The query is input `kQuery`: 0 going forward, and 1 going backward.
template <std::size_t kQuery>
std::optional<Work> attention(const Operands& in) {
  constexpr std::size_t kKey = kQuery + 1;
  constexpr std::size_t kValue = kQuery + 2;
  if (in.shape(kQuery).size() < 2 || in.shape(kKey).size() < 2 || in.shape(kValue).size() < 2) {
    return std::nullopt;
  }
  double queries = in.size_from_end(kQuery, 2);
  const std::size_t rank = std::max(in.shape(kQuery).size(), in.shape(kKey).size());
  for (std::size_t place = 3; place <= rank; ++place) {
    queries *= std::max(in.size_from_end(kQuery, place), in.size_from_end(kKey, place));
  }
  const double pairs = queries * in.size_from_end(kKey, 2);
  const double scores = 2 * pairs * in.size_from_end(kQuery, 1);
  const double mixing = 2 * pairs * in.size_from_end(kValue, 1);
  if (kQuery == 0) {
    return Work{.flops = scores + mixing,
                .bytes = in.bytes(3, queries * in.size_from_end(kValue, 1))};
  }
  // Fused kernels work the scores out again, and then each product has two gradients.
  return Work{.flops = (3 * scores) + (2 * mixing),
              .bytes = in.bytes(4, in.elements(kQuery) + in.elements(kKey) + in.elements(kValue))};
}

/// Each position is multiplied by each weight matrix, and going backward twice.
template <int kProducts>
std::optional<Work> recurrence(const Operands& in) {
  double weights = 0;
  for (const Shape& shape :
       in[1].list.empty() ? std::vector{in.shape(1), in.shape(2)} : in[1].list) {
    weights += shape.size() == 2 ? product_of(shape) : 0;
  }
  if (in.shape(0).empty() || weights == 0) {
    return std::nullopt;
  }
  const double positions = product_of(std::span(in.shape(0)).first(in.shape(0).size() - 1));
  return Work{.flops = 2 * kProducts * positions * weights};
}

struct Formula {
  std::string_view name;
  std::optional<Work> (*work)(const Operands&);
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"mm", matrix_product<0>},
    {"bmm", matrix_product<0>},
    {"mv", matrix_product<0>},
    {"dot", matrix_product<0>},
    {"vdot", matrix_product<0>},
    {"_int_mm", matrix_product<0>},
    {"_scaled_mm", matrix_product<0>},
    {"addmm", matrix_product<1>},
    {"addmv", matrix_product<1>},
    {"baddbmm", matrix_product<1>},
    {"addbmm", matrix_product<1, true>},
    {"_addmm_activation", matrix_product<1>},
    {"scaled_dot_product_attention", attention<0>},
    {"_scaled_dot_product_flash_attention", attention<0>},
    {"_scaled_dot_product_flash_attention_for_cpu", attention<0>},
    {"_scaled_dot_product_efficient_attention", attention<0>},
    {"_scaled_dot_product_cudnn_attention", attention<0>},
    {"_scaled_dot_product_flash_attention_backward", attention<1>},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", attention<1>},
    {"_scaled_dot_product_efficient_attention_backward", attention<1>},
    {"_scaled_dot_product_cudnn_attention_backward", attention<1>},
    {"mkldnn_rnn_layer", recurrence<1>},
    {"_cudnn_rnn", recurrence<1>},
    {"mkldnn_rnn_layer_backward", recurrence<2>},
    {"_cudnn_rnn_backward", recurrence<2>},
});

}  // namespace

std::optional<Work> product_work(std::string_view name, const Operands& operands) {
  const auto* formula = std::ranges::find(kFormulas, name, &Formula::name);
  return formula != kFormulas.end() ? formula->work(operands) : std::nullopt;
}

}  // namespace stepscope::detail
