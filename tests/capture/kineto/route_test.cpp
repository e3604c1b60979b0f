#include <ATen/record_function.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <catch2/generators/catch_generators.hpp>
#include <torch/csrc/distributed/c10d/ParamCommsUtils.hpp>

#include <chrono>
#include <map>
#include <set>
#include <thread>
#include <tuple>

#include "capture/kineto/on_device.h"
#include "support/trace_files.h"

namespace test {
namespace {

namespace nn = torch::nn;
using stepscope::KeyAverage;

const torch::Device kDevice(torch::kPrivateUse1, 0);

struct Training {
  explicit Training(torch::Device device) : inputs(torch::ones({8, 20}).to(device)) {
    model->to(device);
  }

  void step() {
    optimizer.zero_grad();
    model->forward(inputs).sum().backward();
    optimizer.step();
  }

  nn::Sequential model{nn::Linear(20, 30), nn::ReLU(), nn::Linear(30, 40)};
  torch::optim::Adam optimizer{model->parameters(), torch::optim::AdamOptions().weight_decay(0.1)};
  torch::Tensor inputs;
};

/// As NCCL's process group makes it.
void all_reduce(const std::string& group, int first_rank, std::int64_t elements) {
  const std::vector<torch::Tensor> tensors;
  const std::vector<std::int64_t> splits;
  RECORD_PARAM_COMMS_DATA(std::make_tuple(std::int64_t{1}, false),
                          std::make_tuple(group, std::string("undefined")), tensors, tensors, 0,
                          "allreduce", elements, elements, at::kFloat, splits, splits, first_rank,
                          2, 2);
  const stepscope::Scope range("nccl:all_reduce");
  launch(DeviceWork::kernel, "ncclDevKernel_AllReduce_Sum_f32_RING_LL");
}

void two_groups() {
  all_reduce("1", 0, 100);
  all_reduce("2", 1, 100);
  all_reduce("2", 1, 300);
}

using Groups = std::multiset<std::tuple<std::string, std::string, std::int64_t>>;

Groups groups_in_trace(const stepscope::Profiler& profiler, std::string_view name) {
  const ScratchFolder folder;
  profiler.export_chrome_trace(folder / "trace.json");
  Groups groups;
  for (const Json& slice : slices_named(read_json(folder / "trace.json"), name)) {
    const Json& arguments = slice["args"];
    groups.emplace(arguments.value("Process Group Name", ""),
                   arguments.value("Process Group Ranks", ""), arguments.value("In msg nelems", 0));
  }
  return groups;
}

const Groups kTwoGroups{{"1", "[0, 2]", 100}, {"2", "[1, 3]", 100}, {"2", "[1, 3]", 300}};

}  // namespace

TEST_CASE("a trainer's kernels are credited to their operators, shapes, layers and steps") {
  Training training(kDevice);
  training.step();
  const ScratchFolder folder;
  stepscope::Profiler profiler(on_device({.record_shapes = true, .output_dir = folder.path()}));
  profiler.watch(training.model, "net");
  run_steps(profiler, 3, [&] { training.step(); });
  CHECK(profiler.profile().engine() == "kineto");
  CHECK(profiler.profile().losses().dropped_device_records == 0);

  // Live, from the summary, and from the traces.
  for (const stepscope::Profile& profile :
       {profiler.profile(), stepscope::load(folder.path(), {.with_events = false}),
        stepscope::load(folder / "traces")}) {
    const stepscope::KeyAverages rows = profile.key_averages();
    CHECK(only_row(rows, "addmm_kernel").on_device);
    CHECK(calls(rows, "addmm_kernel") == 6);
    CHECK(calls(rows, "mm_kernel") == 9);
    CHECK(only_row(rows, "aten::addmm").device_time_total == Approx(3 * 2 * kWorkUs));
    const KeyAverage node = only_row(rows, "AddmmBackward0");
    CHECK(node.device_time_total == Approx(3 * 3 * kWorkUs));
    CHECK(node.self_device_time_total == 0);

    std::map<stepscope::Shape, double> by_weights;
    for (const KeyAverage& row :
         rows_named(profile.key_averages({.group_by_input_shape = true}), "aten::addmm")) {
      by_weights[row.input_shapes.at(2)] = row.device_time_total;
    }
    CHECK(by_weights ==
          std::map<stepscope::Shape, double>{{{20, 30}, 3 * kWorkUs}, {{30, 40}, 3 * kWorkUs}});

    std::map<std::string, stepscope::LayerRow> layers;
    for (const stepscope::LayerRow& row : profile.layers().rows) {
      layers[row.name] = row;
    }
    CHECK(layers["net.0"].forward_device_us == Approx(3 * kWorkUs));
    // Only the second layer's input needs a gradient, which takes one more product.
    CHECK(layers["net.0"].backward_device_us > 0);
    CHECK(layers["net.2"].backward_device_us ==
          Approx(layers["net.0"].backward_device_us + (3 * kWorkUs)));
    CHECK(layers["(unassigned).optimizer"].optimizer_device_us >=
          only_row(rows, "addcdiv_kernel").self_device_time_total);
  }

  std::map<std::int64_t, double> by_step;
  std::set<std::int64_t> forward_threads;
  std::set<std::int64_t> backward_threads;
  for (const stepscope::Event& event : profiler.events()) {
    by_step[event.step.value_or(-1)] += event.self_device_time_total;
    if (event.device_time_total > 0 && (event.name == "aten::mm" || event.name == "aten::addmm")) {
      (event.name == "aten::mm" ? backward_threads : forward_threads).insert(event.thread);
    }
  }
  for (const std::int64_t step : {0, 1, 2}) {
    CHECK(3 * by_step[step] == Approx(profiler.key_averages().self_device_time_total()));
  }
  REQUIRE(backward_threads.size() == 1);  // The autograd engine's thread for the device.
  CHECK(backward_threads != forward_threads);
}

TEST_CASE("only kernels, copies and fills are work, and only runtime calls join the operators") {
  const torch::Tensor values = torch::ones({4});
  stepscope::Profiler profiler(on_device());
  run_steps(profiler, 2, [&] {
    const stepscope::Scope scope("my range");
    const torch::Tensor moved = values.to(kDevice);
    RECORD_FUNCTION("my::op", c10::ArrayRef<const c10::IValue>());
    launch(DeviceWork::fill, "Clear buffer");
    launch(DeviceWork::kernel, "MemcpyLookalike");
    launch_graph(3);
    synchronize();
  });

  const stepscope::KeyAverages rows = profiler.key_averages();
  std::map<std::string, std::int64_t> work;
  for (const KeyAverage& row : rows) {
    if (row.on_device && !row.is_user_annotation) {
      work[row.key] = row.count;
    }
  }
  CHECK(work ==
        std::map<std::string, std::int64_t>{
            {"Memcpy HtoD", 2}, {"Clear buffer", 2}, {"MemcpyLookalike", 2}, {"graph_kernel", 6}});
  CHECK(rows.self_device_time_total() == Approx(12 * kWorkUs));
  CHECK(rows_named(rows, "my range").front().device_time_total == Approx(12 * kWorkUs));
  CHECK(calls(rows, "Activity Buffer Request") == 0);
  CHECK(calls(rows, "Context Sync") == 0);
  for (const char* call : {"madeupMemcpyAsync", "madeupMemsetAsync", "madeupLaunchKernel",
                           "madeupGraphLaunch", "madeupDeviceSynchronize"}) {
    CHECK(calls(rows, call) == 2);
  }

  const ScratchFolder folder;
  profiler.export_chrome_trace(folder / "trace.json");
  const Json trace = read_json(folder / "trace.json");
  CHECK(slices_named(trace, "Memcpy HtoD").at(0)["cat"] == "gpu_memcpy");
  CHECK(slices_named(trace, "Clear buffer").at(0)["cat"] == "gpu_memset");
  CHECK(slices_named(trace, "MemcpyLookalike").at(0)["cat"] == "kernel");
  CHECK(slices_named(trace, "graph_kernel").at(0)["args"]["correlation"] ==
        slices_named(trace, "madeupGraphLaunch").at(0)["args"]["correlation"]);
  CHECK(slices_nest(trace));
}

TEST_CASE("operators that begin while the device is still in a user's range keep their kernels") {
  Training training(kDevice);
  stepscope::Profiler profiler(on_device());
  profiler.watch(training.model, "net");
  run_steps(profiler, 1, [&] {
    // The range's kernel waits for this one, and so starts when the host is in no range.
    tracer().work_ns = 10'000'000;
    training.inputs.sqrt();
    stepscope::Scope scope("my range");
    tracer().work_ns = 100'000'000;
    training.inputs.sqrt();
    tracer().work_ns = 1000;
    scope.end();
    std::this_thread::sleep_for(std::chrono::milliseconds(15));
    training.model->forward(training.inputs);
  });
  CHECK(calls(profiler.key_averages(), "addmm_kernel") == 2);
  const auto by_layer = rows_named(profiler.key_averages({.group_by_layer = true}), "aten::addmm");
  REQUIRE(by_layer.size() == 2);
  CHECK(by_layer[0].layer == "net.0");
}

TEST_CASE("a profile of the host alone has rows for runtime calls, and no work") {
  reset_tracer();
  stepscope::Profiler profiler(
      {.engine = stepscope::Engine::kineto, .activities = {stepscope::ProfilerActivity::cpu}});
  run_steps(profiler, 2, [] {
    // Here a call is placed by its time alone, which is on another clock than the step's.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    launch(DeviceWork::kernel, "my_kernel");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  CHECK(calls(profiler.key_averages(), "madeupLaunchKernel") == 2);
  CHECK(calls(profiler.key_averages(), "my_kernel") == 0);
}

TEST_CASE("a collective's kernel has its group, ranks and size") {
  stepscope::Profiler profiler(on_device());
  run_steps(profiler, 1, two_groups);
  CHECK(groups_in_trace(profiler, "record_param_comms") == kTwoGroups);
  CHECK(groups_in_trace(profiler, "ncclDevKernel_AllReduce_Sum_f32_RING_LL") == kTwoGroups);

  std::set<std::pair<std::string, std::int64_t>> analysed;
  for (const auto& collective : analyze(profiler.profile()).collectives) {
    analysed.emplace(collective.group, collective.bytes.value_or(0));
  }
  CHECK(analysed ==
        std::set<std::pair<std::string, std::int64_t>>{{"1", 400}, {"2", 400}, {"2", 1200}});
}

TEST_CASE("the native engine tells process groups apart too") {
  const int variant = GENERATE(0, 1, 2);
  stepscope::Profiler profiler({.record_shapes = variant == 1,
                                .with_flops = variant == 2,
                                .engine = stepscope::Engine::native,
                                .activities = {stepscope::ProfilerActivity::cpu}});
  run_steps(profiler, 1, two_groups);
  CHECK(groups_in_trace(profiler, "record_param_comms") == kTwoGroups);
}

TEST_CASE("watch() gives each operator the layer and phase that the native engine gives it") {
  const torch::Device device = GENERATE(torch::Device(torch::kCPU), kDevice);
  const auto calls_by_layer = [&](stepscope::Engine engine) {
    Training training(device);
    training.step();
    const stepscope::ProfilingOptions options{.engine = engine,
                                              .activities = {stepscope::ProfilerActivity::cpu}};
    const bool has_kernels = engine == stepscope::Engine::kineto && device == kDevice;
    stepscope::Profiler profiler(has_kernels ? on_device(options) : options);
    profiler.watch(training.model, "net");
    run_steps(profiler, 2, [&] { training.step(); });
    std::map<std::string, std::int64_t> counts;
    for (const KeyAverage& row :
         profiler.key_averages({.group_by_layer = true, .group_by_phase = true})) {
      // An operator with no layer may be forward or not by the length of the gap before it.
      const bool is_certain =
          !row.layer.empty() || row.phase == "backward" || row.phase == "optimizer";
      if (!row.on_device && !row.key.starts_with("madeup")) {
        counts[row.key + " " + row.layer + " " + (is_certain ? row.phase : "")] += row.count;
      }
    }
    return counts;
  };
  const auto kineto = calls_by_layer(stepscope::Engine::kineto);
  CHECK(kineto == calls_by_layer(stepscope::Engine::native));
  CHECK(kineto.at("aten::addmm net.0 forward") == 2);
  CHECK(kineto.at("torch::autograd::AccumulateGrad net.2 backward") == 4);
  CHECK(kineto.at("aten::sqrt  optimizer") == 8);
}

}  // namespace test
