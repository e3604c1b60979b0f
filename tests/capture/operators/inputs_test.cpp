#include <ATen/ATen.h>
#include <ATen/record_function.h>
#include <stepscope/export_files.h>

#include "support/hard_names.h"
#include "support/profiling.h"
#include "support/trace_files.h"

using namespace stepscope;
using namespace test;

namespace {

/// Counts the times that it is asked for its value, each of which would pin it.
struct SymbolicSize final : c10::SymNodeImpl {
  bool is_int() override { return true; }
  c10::SymNode clone() override { return c10::SymNode::reclaim_copy(this); }
  std::int64_t guard_int(const char* /*file*/, std::int64_t /*line*/) override { return ++guards; }

  int guards = 0;
};

std::vector<at::Tensor> results_on_unusual_tensors() {
  const at::Tensor dense = at::arange(6, at::kFloat).view({2, 3});
  const at::Tensor nested = at::_nested_tensor_from_tensor_list({dense[0], dense[1].slice(0, 1)});
  const at::Tensor undefined;
  return {
      nested.relu().to_padded_tensor(0),
      dense.to_sparse().mul(2).to_dense(),
      dense.to_sparse_csr().mul(3).to_dense(),
      at::ones(dense.to(at::kMeta).t().sizes()),
      at::quantize_per_tensor(dense, 0.5, 0, at::kQUInt8).dequantize(),
      at::batch_norm(dense, undefined, undefined, undefined, undefined, true, 0.1, 1e-5, false),
      dense.index({at::indexing::Slice(), at::tensor({0, 2}, at::kLong)}),
  };
}

}  // namespace

TEST_CASE("Nested, sparse, meta, quantized and undefined tensors give the same results") {
  const std::vector<at::Tensor> expected = results_on_unusual_tensors();
  std::vector<at::Tensor> profiled;
  const ScratchFolder folder;
  FlightRecorder recorder({.output_dir = folder.path()});
  recorder.start();
  const bool everything = GENERATE(false, true);
  const Profile profile =
      profile_of([&] { profiled = results_on_unusual_tensors(); }, {.profile_memory = everything,
                                                                    .with_flops = everything,
                                                                    .engine = EACH_ENGINE(),
                                                                    .with_modules = everything});
  for (std::size_t index = 0; index < expected.size(); ++index) {
    CHECK(expected[index].equal(profiled[index]));
  }
  const KeyAverages rows =
      profile.key_averages({.group_by_input_shape = true, .group_by_dtype = true});
  CHECK(rows_named(rows, "aten::relu").at(0).input_shapes == std::vector<Shape>{{}});
  CHECK(only_row(rows, "aten::dequantize").input_dtypes == std::vector<std::string>{"c10::quint8"});
  CHECK(only_row(rows, "aten::batch_norm").input_shapes.at(1).empty());
  CHECK(rows_named(rows, "aten::to_dense").at(0).input_shapes.at(0) == Shape{2, 3});
}

TEST_CASE("A symbolic size is never pinned") {
  const auto size = c10::make_intrusive<SymbolicSize>();
  const at::Tensor tensor = at::empty({1}, at::kMeta);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides({c10::SymInt(c10::SymNode(size))},
                                                      {c10::SymInt(1)});
  const ScratchFolder folder;
  FlightRecorder recorder({.output_dir = folder.path()});
  recorder.start();
  const bool everything = GENERATE(false, true);
  const Profile profile = profile_of(
      [&] {
        const std::vector<c10::IValue> inputs{tensor, std::vector{tensor}};
        RECORD_FUNCTION("aten::mul", inputs);
      },
      {.with_flops = everything, .engine = EACH_ENGINE(), .with_modules = everything});
  CHECK(size->guards == 0);
  const KeyAverage row =
      only_row(profile.key_averages({.group_by_input_shape = true}), "aten::mul");
  CHECK(row.input_shapes == std::vector<Shape>(2));
  // LibTorch's profiler reports such a tensor as it does a scalar.
  CHECK((!row.flops || profile.engine() == "kineto"));
}

TEST_CASE("No tensor is kept alive, or even weakly held") {
  const at::Tensor tensor = at::ones({3});
  profile_of([&] {
    at::cat({tensor, tensor}).add(tensor[0]);
    CHECK(tensor.use_count() == 1);
    CHECK(tensor.weak_use_count() == 1);
    CHECK(tensor.storage().use_count() == 1);
  });
}

TEST_CASE("Long tensor lists and high ranks keep all their shapes") {
  const std::vector<at::Tensor> list(500, at::ones({1, 1, 1, 1, 1, 1, 2}));
  const Profile profile = profile_of([&] { at::cat(list); });
  CHECK(only_row(profile.key_averages({.group_by_tensor_list = true}), "aten::cat")
            .input_tensor_lists.at(0) == std::vector<Shape>(500, {1, 1, 1, 1, 1, 1, 2}));
}

TEST_CASE("Hard names from one reused buffer come back from tables and traces") {
  const ScratchFolder folder;
  const Profile profile = profile_of(
      [] {
        std::string buffer(256, '\0');
        for (const std::string& name : hard_names()) {
          buffer.assign(name);
          RECORD_USER_SCOPE(buffer.c_str());
          const Scope scope(kInvalidName);
        }
      },
      {.engine = EACH_ENGINE()});
  export_chrome_trace(profile, folder / "trace.json");
  const Json trace = read_json(folder / "trace.json");
  for (const std::string& name : hard_names()) {
    CHECK(only_row(profile.key_averages(), name).is_user_annotation);
    CHECK(slices_named(trace, name).size() == 1);
  }
  CHECK(slices_named(trace, kRepairedName).size() == hard_names().size());
}

TEST_CASE("A range marked async has no self time, and torch's own steps share a row") {
  const Profile profile = profile_of(
      [] {
        at::RecordFunction async(at::RecordScope::USER_SCOPE);
        async._setAsync();
        async.before("all_reduce", c10::ArrayRef<const c10::IValue>{});
        for (const char* name : {"ProfilerStep#1", "ProfilerStep#2"}) {
          const Scope step(name);
          run_adds(1);
        }
      },
      {.engine = EACH_ENGINE()});
  CHECK(only_row(profile.key_averages(), "all_reduce").self_cpu_time_total == 0);
  CHECK(only_row(profile.key_averages(), "ProfilerStep*").count == 2);
}

TEST_CASE("Sources still works after the program clears LibTorch's callbacks") {
  at::clearCallbacks();
  CHECK(calls(profile_of([] { run_adds(2); }).key_averages(), "aten::add") == 2);
  CHECK_FALSE(at::hasGlobalCallbacks());
}

TEST_CASE("A hook that is not recording leaves LibTorch unobserved") {
  Loop loop;
  loop.add<ProfilingHook>(ProfilingOptions{.schedule = Schedule{.wait = 1, .warmup = 1}});
  std::string observed;
  for ([[maybe_unused]] auto& batch : loop.epoch(Numbers(6))) {
    observed += at::hasCallbacks() ? 'R' : '.';
  }
  CHECK(observed == "..R..R");
}
