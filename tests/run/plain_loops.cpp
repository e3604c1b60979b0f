// Loops of many shapes. Each iteration has one aten::randn before its model and one aten::mse_loss
// for each loss. A test pass has aten::argmax, set-up has aten::erf, and aten::item follows
// updates.

#include <ATen/record_function.h>
#include <c10/core/InferenceMode.h>
#include <torch/optim.h>
#include <torch/utils.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <thread>
#include <vector>

#include "plain_scenarios.h"

namespace loops {
namespace {

using namespace std::chrono_literals;
using torch::optim::SGD;

constexpr int kIterations = 30;

struct Net {
  at::Tensor weight = torch::ones({4, 4}).requires_grad_();
  SGD optimizer{std::vector{weight}, 1e-3};

  [[nodiscard]] at::Tensor loss() const {
    const at::Tensor batch = torch::randn({2, 4});
    return at::mse_loss(at::mm(batch, weight), batch);
  }
  void train() {
    const at::Tensor value = loss();
    value.backward();
    optimizer.step();
    optimizer.zero_grad();
    (void)value.item<float>();
  }
  void test(int batches) const {
    for (int batch = 0; batch < batches; ++batch) {
      (void)at::mm(torch::ones({2, 4}), weight).argmax();
    }
  }
};

void repeat(int times, const auto& action) {
  for (int index = 0; index < times; ++index) {
    action(index);
  }
}

void after_slow_setup() {
  Net net;
  (void)net.loss();  // A look at the model, whose graph no backward pass uses.
  std::this_thread::sleep_for(300ms);
  (void)torch::ones({1}).erf();
  repeat(kIterations, [&](int) { net.train(); });
}

/// More operators than the logs hold at once.
void between_long_ends() {
  const at::Tensor one = torch::ones({1});
  Net net;
  (void)net.loss();  // For all that is known then, the start of a long step.
  repeat(300'000, [&](int) { (void)one.erf(); });
  repeat(kIterations, [&](int) { net.train(); });
  repeat(300'000, [&](int) { (void)one.erfc(); });
}

/// Each has more operators than the logs hold at once, and so has the set-up.
void with_long_steps() {
  const at::Tensor one = torch::ones({1});
  Net net;
  repeat(300'000, [&](int) { (void)one.erf(); });
  repeat(4, [&](int iteration) {
    {
      RECORD_USER_SCOPE("iteration");
      const at::Tensor value = net.loss();
      repeat(400'000, [&](int) { (void)one.erfc(); });
      value.backward();
      net.optimizer.step();
    }
    if (iteration == 1) {
      const torch::NoGradGuard no_grad;
      net.test(1);
    }
  });
}

/// The same with no optimizer, after a test pass. If it never `updates`, it has no steps.
void with_long_passes(bool updates) {
  const at::Tensor one = torch::ones({1});
  const at::Tensor weight = torch::ones({4, 4}).requires_grad_();
  {
    const torch::NoGradGuard no_grad;
    (void)at::mm(weight, weight).erf();
  }
  repeat(2, [&](int) {
    const at::Tensor loss = at::mm(weight, weight).sum();
    repeat(300'000, [&](int) { (void)one.erfc(); });
    loss.backward();
    if (updates) {
      const torch::NoGradGuard no_grad;
      weight.sub_(weight.grad(), 1e-3);
    }
  });
}

void with_replaced_optimizer() {
  Net net;
  repeat(5, [&](int) { net.train(); });
  torch::optim::Adam second(std::vector{net.weight});
  repeat(kIterations - 5, [&](int) {
    const at::Tensor value = net.loss();
    value.backward();
    second.step();
  });
}

void with_new_optimizers() {
  std::vector<std::unique_ptr<Net>> nets;
  repeat(kIterations, [&](int) { nets.emplace_back(std::make_unique<Net>())->train(); });
}

void with_occasional_optimizer() {
  Net critic;
  Net generator;
  repeat(kIterations, [&](int iteration) {
    critic.train();
    if (iteration % 5 == 4) {
      generator.train();
    }
  });
}

void with_accumulation() {
  Net net;
  repeat(kIterations, [&](int) {
    repeat(3, [&](int) { net.loss().backward(); });
    net.optimizer.step();
  });
}

void with_own_update() {
  const at::Tensor weight = torch::ones({4, 4}).requires_grad_();
  const at::Tensor bias = torch::ones({4}).requires_grad_();
  repeat(kIterations, [&](int) {
    const at::Tensor batch = torch::randn({2, 4});
    at::mse_loss(at::addmm(bias, batch, weight), batch).backward();
    for (const at::Tensor& parameter : {weight, bias}) {
      const torch::NoGradGuard no_grad;
      parameter.sub_(parameter.grad(), 1e-3);
      parameter.grad().zero_();
    }
  });
}

template <class Guard>
void with_test_passes(int batches, bool has_teacher) {
  Net net;
  repeat(kIterations, [&](int iteration) {
    if (has_teacher) {
      const torch::NoGradGuard no_grad;
      (void)at::matmul(net.weight, net.weight);
    }
    net.train();
    if (iteration % 10 == 9) {
      repeat(2, [&](int) {
        const Guard guard;
        net.test(batches / 2);
        std::this_thread::sleep_for(100ms);
      });
    }
  });
}

/// Its test pass has none of the operators that models are usually made of.
void in_folds() {
  Net().loss().backward();
  repeat(3, [](int) {
    (void)torch::ones({1}).erf();
    Net net;
    repeat(kIterations / 3, [&](int) { net.train(); });
    const torch::NoGradGuard no_grad;
    (void)net.weight.sin().argmax();
    std::this_thread::sleep_for(100ms);
  });
}

void on_a_thread_for_each_epoch() {
  Net net;
  repeat(3, [&](int) { std::thread([&] { repeat(10, [&](int) { net.train(); }); }).join(); });
}

void with_own_loader() {
  Net net;
  repeat(kIterations, [&](int) {
    (void)torch::ones({1}).exp();
    std::this_thread::sleep_for(5ms);
    net.train();
  });
}

void serve(int requests) {
  const Net net;
  std::vector<std::jthread> threads;
  repeat(4, [&](int) {
    threads.emplace_back([&] {
      const c10::InferenceMode inference;
      repeat(requests, [&](int) {
        {
          RECORD_USER_SCOPE("request");
          net.test(1);
          std::this_thread::sleep_for(1ms);
        }
        (void)torch::ones({1}).erf();
        std::this_thread::sleep_for(2ms);
      });
    });
  });
}

/// All are open at once, and every other one ends on another thread.
void serve_interleaved() {
  const Net net;
  std::vector<std::unique_ptr<at::RecordFunction>> open;
  repeat(kIterations, [&](int) {
    open.emplace_back(std::make_unique<at::RecordFunction>(at::RecordScope::USER_SCOPE))
        ->before("request");
    net.test(1);
  });
  repeat(kIterations, [&](int index) {
    const auto end = [&] { open[index].reset(); };
    index % 2 == 0 ? end() : std::thread(end).join();
  });
}

void infer_and_wait() {
  const Net net;
  const torch::NoGradGuard no_grad;
  net.test(kIterations);
  std::cout << "waiting\n" << std::flush;
  std::this_thread::sleep_for(1min);
}

}  // namespace
}  // namespace loops

Scenarios loop_scenarios() {
  using namespace loops;
  return {{"slow-setup", after_slow_setup},
          {"long-ends", between_long_ends},
          {"long-steps", with_long_steps},
          {"long-own-update", [] { with_long_passes(true); }},
          {"long-no-update", [] { with_long_passes(false); }},
          {"replaced", with_replaced_optimizer},
          {"always-new", with_new_optimizers},
          {"occasional", with_occasional_optimizer},
          {"accumulate", with_accumulation},
          {"own-update", with_own_update},
          {"no-grad-test", [] { with_test_passes<torch::NoGradGuard>(4, false); }},
          {"inference-test", [] { with_test_passes<c10::InferenceMode>(4, false); }},
          {"long-test", [] { with_test_passes<torch::NoGradGuard>(40'000, false); }},
          {"teacher-and-test", [] { with_test_passes<torch::NoGradGuard>(4, true); }},
          {"thread-an-epoch", on_a_thread_for_each_epoch},
          {"folds", in_folds},
          {"own-loader", with_own_loader},
          {"serve", [] { serve(kIterations); }},
          {"serve-long", [] { serve(1000); }},
          {"interleaved", serve_interleaved},
          {"infer-and-wait", infer_and_wait},
          {"infer-long", [] { Net().test(300'000); }}};
}
