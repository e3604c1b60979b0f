#include <torch/csrc/jit/api/module.h>
#include <torch/jit.h>
#include <torch/nn.h>
#include <torch/optim/adam.h>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <thread>

#include "resnet.h"
#include "support/profiling.h"

namespace test {
namespace {

namespace nn = torch::nn;

stepscope::LayerRow row_of(const stepscope::LayerTree& tree, const std::string& name) {
  const auto row = std::ranges::find(tree.rows, name, &stepscope::LayerRow::name);
  INFO(name << " in\n" << tree.table());
  REQUIRE(row != tree.rows.end());
  return *row;
}

std::vector<std::string> row_names(const stepscope::LayerTree& tree) {
  std::vector<std::string> names;
  for (const stepscope::LayerRow& row : tree.rows) {
    if (!row.name.starts_with("(unassigned)")) {
      names.push_back(row.name);
    }
  }
  return names;
}

void run_steps(stepscope::Profiler& profiler, int steps, const std::function<void()>& step) {
  profiler.start();
  for (; steps > 0; --steps) {
    step();
    profiler.step();
  }
  profiler.stop();
}

/// The demo's forward pass, with a scope round each layer that has weights.
torch::Tensor forward_in_scopes(nn::Sequential& resnet, torch::Tensor images) {
  for (const std::string stage : {"0.", "1."}) {
    const auto run = [&](const std::string& name, const torch::Tensor& inputs) {
      const std::string path = stage + name;
      const stepscope::Scope scope("resnet." + path);
      return resnet->named_modules()[path]->as<nn::Sequential>()->forward(inputs);
    };
    const torch::Tensor shrunk = run("shrink", images).relu();
    images = (shrunk + run("second", run("first", shrunk).relu())).relu();
  }
  images = images.flatten(1);
  const stepscope::Scope scope("resnet.3");
  return resnet->at<nn::LinearImpl>(3).forward(images);
}

}  // namespace

TEST_CASE("the demo's layers take the time of scopes round them") {
  nn::Sequential resnet = example::small_resnet();
  stepscope::Profiler profiler({.with_flops = true, .engine = EACH_ENGINE()});
  profiler.watch(resnet, "resnet");
  const torch::Tensor images = torch::randn({16, 1, 28, 28});
  run_steps(profiler, 3, [&] { forward_in_scopes(resnet, images).sum().backward(); });

  std::map<std::string, double> accumulating_us;
  for (const stepscope::Event& event : profiler.events()) {
    if (event.name == "autograd::engine::evaluate_function: torch::autograd::AccumulateGrad") {
      const std::string& layer = event.layer;
      accumulating_us[layer == "resnet.3" ? layer : layer.substr(0, layer.rfind('.'))] +=
          event.cpu_time_total;
    }
  }
  REQUIRE(row_names(profiler.ranges()).size() == 7);
  for (const std::string& name : row_names(profiler.ranges())) {
    const stepscope::LayerRow layer = row_of(profiler.layers(), name);
    const stepscope::LayerRow range = row_of(profiler.ranges(), name);
    const stepscope::KeyAverage scope = only_row(profiler.key_averages(), name);
    CHECK(range.forward_us == Approx(scope.cpu_time_total));
    CHECK(layer.forward_us == Approx(scope.cpu_time_total - scope.self_cpu_time_total));
    CHECK(layer.backward_us == Approx(range.backward_us + accumulating_us.at(name)));
    CHECK(layer.forward_flops == range.forward_flops);
    CHECK(range.backward_flops > 0);
  }
}

TEST_CASE("an unannotated loop gets layers, FLOPs and an optimizer phase") {
  nn::Sequential model(nn::Linear(20, 30), nn::ReLU(), nn::Linear(30, 40));
  torch::optim::Adam optimizer(model->parameters(), torch::optim::AdamOptions().weight_decay(0.1));
  stepscope::Profiler profiler(
      {.profile_memory = true, .with_flops = true, .engine = EACH_ENGINE()});
  profiler.watch(model);
  run_steps(profiler, 2, [&] {
    optimizer.zero_grad();
    const torch::Tensor loss = model->forward(torch::ones({128, 20})).sum();
    loss.backward();
    optimizer.step();
    loss.item<float>();
  });

  const stepscope::LayerTree layers = profiler.layers();
  CHECK(row_names(layers) ==
        std::vector<std::string>{"Sequential", "Sequential.0", "Sequential.2"});
  const stepscope::LayerRow last = row_of(layers, "Sequential.2");
  CHECK(last.type == "Linear");
  CHECK(last.forward_flops == 2 * (2 * 128 * 30 * 40));
  CHECK(last.backward_flops == 2 * ((4 * 128 * 30 * 40) + (128 * 40)));  // The bias is a sum.
  CHECK(last.peak_bytes >= 128 * 40 * 4);

  const auto rows = profiler.key_averages({.group_by_layer = true, .group_by_phase = true});
  for (const char* name : {"aten::addcdiv_", "aten::sqrt", "aten::zeros_like"}) {
    CHECK(only_row(rows, name).phase == "optimizer");
    CHECK(only_row(rows, name).layer.empty());
  }
  CHECK(only_row(rows, "aten::relu").layer.empty());
  CHECK(only_row(rows, "aten::relu").phase == "forward");
  CHECK(rows_named(rows, "aten::item").back().phase.empty());
  double layers_us = 0;
  for (const stepscope::LayerRow& row : layers.rows) {
    layers_us += row.depth == 0 ? row.host_us() : 0;
  }
  const stepscope::LayerRow updates = row_of(layers, "(unassigned).optimizer");
  CHECK(updates.optimizer_us > 0);
  CHECK(updates.forward_us == 0);
  CHECK(row_of(layers, "(unassigned)").optimizer_us == updates.optimizer_us);
  CHECK(layers_us + only_row(rows, "ProfilerStep*").self_cpu_time_total ==
        Approx(rows.self_cpu_time_total()));
}

TEST_CASE(
    "a watched model's parameters, gradients and Adam's state count once, whatever their age") {
  constexpr std::int64_t kWeights = std::int64_t{4} * 64 * 64;
  const int earlier_steps = GENERATE(0, 1);
  const std::int64_t waits = GENERATE(0, 2);
  const auto linear = [] { return nn::Linear(nn::LinearOptions(64, 64).bias(false)); };
  nn::Sequential model(linear(), nn::ReLU(), linear());
  torch::optim::Adam optimizer(model->parameters());
  const auto train = [&] {
    optimizer.zero_grad();
    model->forward(torch::ones({2, 64})).sum().backward();
    optimizer.step();
  };
  for (int step = 0; step < earlier_steps; ++step) {
    train();
  }
  stepscope::Profiler profiler(
      {.schedule = stepscope::Schedule{.wait = waits, .active = 2}, .profile_memory = true});
  profiler.watch(model, "net");
  profiler.start();
  for (int step = 0; step < 4; ++step) {
    train();
    profiler.step();
  }
  profiler.stop();

  const auto lasting = [](const stepscope::MemoryByKind& bytes) {
    return Numbers{bytes.parameters, bytes.gradients, bytes.optimizer_state};
  };
  const stepscope::MemoryAnalysis memory = analyze(profiler.profile()).ranks.at(0).memory.at(0);
  CHECK(lasting(memory.at_peak) == Numbers{2 * kWeights, 2 * kWeights, 4 * kWeights});
  CHECK(memory.at_peak.total() == memory.peak_bytes);
  CHECK(memory.steps.at(0).live_bytes == 8 * kWeights);
  REQUIRE(memory.by_layer.size() == 2);
  for (const stepscope::MemoryOfLayer& layer : memory.by_layer) {
    CHECK(lasting(layer) == Numbers{kWeights, kWeights, 2 * kWeights});
  }
}

TEST_CASE("operators that lead up to an update are the optimizer's even if it is held up") {
  nn::Linear model(4, 4);
  stepscope::Profiler profiler;
  profiler.watch(model);
  run_steps(profiler, 1, [&] {
    model->forward(torch::ones({2, 4})).sum().backward();
    const torch::NoGradGuard no_grad;
    const torch::Tensor root = model->weight.grad().sqrt();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    model->weight.sub_(root.neg());
  });
  CHECK(only_row(profiler.key_averages({.group_by_phase = true}), "aten::sqrt").phase ==
        "optimizer");
}

TEST_CASE("several models get a tree each, and shared weights a row that names their owners") {
  nn::Sequential first(nn::Linear(4, 4), nn::Linear(4, 4), nn::Linear(4, 4));
  first->at<nn::LinearImpl>(2).weight.set_data(first->at<nn::LinearImpl>(0).weight);
  nn::Sequential second(nn::Linear(4, 4));
  stepscope::Profiler profiler({.with_flops = true, .engine = EACH_ENGINE()});
  profiler.watch(first);
  profiler.watch(*second);
  profiler.watch(first.ptr());
  run_steps(profiler, 1, [&] { second->forward(first->forward(torch::ones({2, 4}))); });
  const stepscope::LayerTree layers = profiler.layers();
  CHECK(row_names(layers) == std::vector<std::string>{"Sequential", "Sequential.0", "Sequential.1",
                                                      "Sequential.2", "Sequential.0+2",
                                                      "Sequential#2", "Sequential#2.0"});
  CHECK(row_of(layers, "Sequential.0+2").type == "shared weights");
  CHECK(row_of(layers, "Sequential.2").forward_flops == 64);
}

TEST_CASE("a TorchScript module's layers are found") {
  torch::jit::Module inner("Scale");
  inner.register_parameter("weight", torch::ones({4, 4}).requires_grad_(), false);
  inner.define("def forward(self, x):\n  return x.mm(self.weight)\n");
  torch::jit::Module outer("Outer");
  outer.register_module("scale", inner);
  outer.define("def forward(self, x):\n  return self.scale.forward(x).relu()\n");
  stepscope::Profiler profiler({.with_flops = true, .engine = EACH_ENGINE()});
  profiler.watch(outer);
  run_steps(profiler, 1, [&] { outer.forward({torch::ones({2, 4})}).toTensor().sum().backward(); });
  const stepscope::LayerRow scale = row_of(profiler.layers(), "Outer.scale");
  CHECK(scale.type == "Scale");
  CHECK(scale.forward_flops == 64);
  CHECK(scale.backward_flops == 64);
}

TEST_CASE("a model may be watched late, change its type, and go before the profiler") {
  nn::Linear model(4, 4);
  const c10::weak_intrusive_ptr<c10::StorageImpl> weights =
      model->weight.storage().getWeakStorageImpl();
  stepscope::Profiler profiler({.engine = EACH_ENGINE()});
  CHECK_THROWS_WITH(profiler.layers(), ContainsSubstring("watch(model)"));
  profiler.start();
  model(torch::ones({2, 4}));
  profiler.watch(model);
  model(torch::ones({2, 4}));
  model->to(torch::kDouble);
  CHECK(weights.expired());
  profiler.step();
  model(torch::ones({2, 4}, torch::kDouble));
  model = nullptr;
  profiler.step();
  torch::addmm(torch::ones({4}), torch::ones({2, 4}), torch::ones({4, 4}));
  profiler.stop();
  const auto rows = rows_named(profiler.key_averages({.group_by_layer = true}), "aten::addmm");
  REQUIRE(rows.size() == 2);
  CHECK(Numbers{rows[0].count, rows[1].count} == Numbers{2, 2});
  CHECK(rows[1].layer == "Linear");
}

TEST_CASE("backward on another thread is credited to the forward thread's layer and range") {
  nn::Linear model(4, 4);
  stepscope::Profiler profiler({.with_flops = true});
  profiler.watch(model);
  run_steps(profiler, 1, [&] {
    stepscope::Scope scope("encode");
    const torch::Tensor loss = model(torch::ones({2, 4})).sum();
    scope.end();
    std::thread([&] { loss.backward(); }).join();
  });
  CHECK(row_of(profiler.layers(), "Linear").backward_flops == 64 + 8);
  CHECK(row_of(profiler.ranges(), "encode").backward_flops == 64 + 8);
}

}  // namespace test
