#include <ATen/ops/conv2d.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "support/profiling.h"

namespace test {

TEST_CASE("a convolution has its FLOPs both ways") {
  const at::Tensor image = at::randn({1, 3, 32, 32}).requires_grad_();
  const at::Tensor weight = at::randn({8, 3, 3, 3}).requires_grad_();
  const stepscope::KeyAverages rows =
      profile_of([&] { at::conv2d(image, weight).sum().backward(); },
                 {.with_flops = true, .engine = EACH_ENGINE()})
          .key_averages();
  CHECK(only_row(rows, "aten::conv2d").flops == 388'800);
  CHECK(only_row(rows, "aten::convolution_backward").flops == 777'600);
  CHECK_FALSE(only_row(rows, "aten::convolution").flops.has_value());
}

TEST_CASE("attention counts once, with the kernels under it") {
  const at::Tensor query = at::randn({1, 12, 64, 64});
  const stepscope::Profile profile =
      profile_of([&] { at::scaled_dot_product_attention(query, query, query); },
                 {.with_flops = true, .engine = EACH_ENGINE()});
  CHECK(profile.key_averages().total_average().flops == 12'582'912);
}

}  // namespace test
