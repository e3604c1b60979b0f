// Each rule on a made-up run that has its fault, and on one that does not.

#include <stepscope/analysis.h>

#include <algorithm>
#include <functional>

#include "support/checks.h"
#include "support/made_up_trace.h"

namespace test {
namespace {

using stepscope::Finding;
using Ids = std::vector<std::string>;
using Body = std::function<void(MadeUpTrace& trace, std::int64_t start)>;

constexpr const char* kVolta =
    R"("deviceProperties": [{"id": 0, "totalGlobalMem": 1000, "computeMajor": 7}], )";

/// Twelve steps of a millisecond.
std::string steps_of(const Body& body, int rank = 0, const std::string& members = kVolta) {
  MadeUpTrace trace(rank);
  for (std::int64_t step = 1; step <= 12; ++step) {
    trace.step(step, {1000 * step, 1000 * (step + 1)});
    body(trace, 1000 * step);
  }
  return trace.text().insert(1, members);
}

std::vector<Finding> findings_of(const std::vector<std::string>& ranks) {
  return analyze(load_texts(ranks)).findings;
}

Ids ids_of(const std::vector<Finding>& findings) {
  Ids ids;
  std::ranges::transform(findings, std::back_inserter(ids), &Finding::id);
  return ids;
}

Ids ids_of(const Body& body) {
  return ids_of(findings_of({steps_of(body)}));
}

/// A product whose kernel runs over `span`.
void product(MadeUpTrace& trace, Span span, const std::string& kernel = "h884gemm") {
  trace.op("aten::mm", {span.start - 9, span.start - 1});
  trace.kernel(kernel, span, trace.launch({span.start - 8, span.start - 2}));
}

void healthy(MadeUpTrace& trace, std::int64_t start) {
  product(trace, {start + 10, start + 900});
}

TEST_CASE("a healthy run has no findings, on a device or on the host") {
  CHECK(ids_of(healthy).empty());
  CHECK(ids_of([](MadeUpTrace& trace, std::int64_t at) {
          trace.op("aten::mm", {at, at + 990});
        }).empty());
}

TEST_CASE("data-loader fires over 5%, and only for the wait that leaves the device idle") {
  const auto waiting = [](Span wait) -> Body {
    return [wait](MadeUpTrace& trace, std::int64_t at) {
      healthy(trace, at);
      trace.range("enumerate(DataLoader)#x.__next__", {at + wait.start, at + wait.end});
    };
  };
  const std::vector<Finding> findings = findings_of({steps_of(waiting({800, 980}))});
  REQUIRE(ids_of(findings) == Ids{"data-loader"});
  CHECK(findings[0].estimated_saving_us.value_or(0) == Approx(80));
  CHECK_THAT(findings[0].message, ContainsSubstring("a step (8%)"));
  CHECK(ids_of(waiting({100, 940})).empty());
}

TEST_CASE("low-gpu-use and tensor-cores, ranked by saving") {
  const Body plain = [](MadeUpTrace& trace, std::int64_t at) {
    product(trace, {at + 10, at + 410}, "sgemm");
  };
  const std::vector<Finding> findings = findings_of({steps_of(plain)});
  REQUIRE(ids_of(findings) == Ids{"tensor-cores", "low-gpu-use"});
  CHECK(findings[0].estimated_saving_us.value_or(0) == Approx(200));
  CHECK_FALSE(findings[1].estimated_saving_us);
  const std::string pascal = R"("deviceProperties": [{"id": 0, "computeMajor": 6}], )";
  CHECK(ids_of(findings_of({steps_of(plain, 0, pascal)})) == Ids{"low-gpu-use"});
}

TEST_CASE("gpu-memory fires over 90%") {
  const auto reserving = [](int bytes) {
    const std::string block =
        R"({"ph":"i","name":"[memory]","pid":100,"tid":1,"ts":1005,"args":{"Bytes":8,"Device Type":1,"Device Id":0,"Total Reserved":)" +
        std::to_string(bytes) + "}},";
    std::string text = steps_of(healthy);
    return ids_of(findings_of({text.insert(text.find(R"({"ph":"X")"), block)}));
  };
  CHECK(reserving(950) == Ids{"gpu-memory"});
  CHECK(reserving(850).empty());
}

TEST_CASE("data-parallel needs several devices") {
  const auto on_devices = [](int second) -> Body {
    return [second](MadeUpTrace& trace, std::int64_t at) {
      trace.range("DataParallel.forward", {at, at + 50});
      healthy(trace, at);
      const int launch = trace.launch({at + 20, at + 25});
      trace.slice("kernel", "other", {at + 30, at + 90}, second, 8,
                  R"("stream":8,"device":)" + std::to_string(second) + R"(,"correlation":)" +
                      std::to_string(launch));
    };
  };
  CHECK(ids_of(on_devices(1)) == Ids{"data-parallel"});
  CHECK(ids_of(on_devices(0)).empty());
}

TEST_CASE("backend fires for gloo on a GPU, and communication over 10%") {
  const auto exchanging = [](const std::string& name, std::int64_t until) -> Body {
    return [=](MadeUpTrace& trace, std::int64_t at) {
      product(trace, {at + 10, at + 800});
      trace.range(name, {at + 500, at + until}, 2);
    };
  };
  CHECK(ids_of(exchanging("gloo:all_reduce", 850)) == Ids{"backend"});
  CHECK(ids_of(exchanging("nccl:all_reduce", 850)).empty());
  const std::vector<Finding> findings = findings_of({steps_of(exchanging("nccl:all_reduce", 950))});
  REQUIRE(ids_of(findings) == Ids{"communication"});
  CHECK(findings[0].estimated_saving_us.value_or(0) == Approx(150));
}

TEST_CASE("a straggler's wait is not saved twice") {
  const auto arriving = [](std::int64_t time) -> Body {
    return [time](MadeUpTrace& trace, std::int64_t at) {
      trace.op("aten::mm", {at, at + time});
      trace.range("gloo:all_reduce", {at + time, at + 1000}, 2);
    };
  };
  const std::vector<Finding> findings =
      findings_of({steps_of(arriving(500), 0), steps_of(arriving(850), 1)});
  REQUIRE(ids_of(findings) == Ids{"straggler", "communication"});
  CHECK(findings[0].estimated_saving_us.value_or(0) == Approx(350));
  CHECK(findings[1].estimated_saving_us.value_or(0) == Approx(150));
  CHECK_THAT(findings[0].message, ContainsSubstring("On rank 1, the phase \"forward\""));
  // What is left of the communication is too little to be a finding.
  CHECK(ids_of(findings_of({steps_of(arriving(600), 0), steps_of(arriving(950), 1)})) ==
        Ids{"straggler"});
  CHECK(findings_of({steps_of(arriving(950), 0), steps_of(arriving(950), 1)}).empty());
}

TEST_CASE("host-sync fires when a wait in every step leaves the device idle") {
  const auto syncing = [](std::int64_t every) -> Body {
    return [every](MadeUpTrace& trace, std::int64_t at) {
      product(trace, {at + 10, at + 500});
      if (at % (1000 * every) == 0) {
        trace.op("aten::item", {at + 20, at + 510});
        trace.call("cudaStreamSynchronize", {at + 30, at + 505});
      }
      product(trace, {at + 605, at + 990});
    };
  };
  const std::vector<Finding> findings = findings_of({steps_of(syncing(1))});
  REQUIRE(ids_of(findings) == Ids{"host-sync"});
  CHECK(findings[0].estimated_saving_us.value_or(0) == Approx(100));
  CHECK_THAT(findings[0].message, ContainsSubstring("aten::item"));
  CHECK(ids_of(syncing(12)).empty());
}

TEST_CASE("tiny-ops fires when launching outweighs the kernels") {
  const Body tiny = [](MadeUpTrace& trace, std::int64_t at) {
    for (std::int64_t start = at + 10; start < at + 990; start += 11) {
      product(trace, {start, start + 2});
    }
  };
  CHECK(ids_of(tiny) == Ids{"tiny-ops", "low-gpu-use"});
}

TEST_CASE("copies on a device count by the device's time") {
  const auto converting = [](std::int64_t time) -> Body {
    return [time](MadeUpTrace& trace, std::int64_t at) {
      product(trace, {at + 10, at + 700});
      trace.op("aten::_to_copy", {at + 20, at + 400}, 1,
               R"("Input Dims":[[64,64]],"Input type":["float"])");
      trace.kernel("convert", {at + 700, at + 700 + time}, trace.launch({at + 21, at + 25}));
    };
  };
  CHECK(ids_of(converting(150)) == Ids{"copies"});
  CHECK(ids_of(converting(50)).empty());
}

TEST_CASE("tiny-ops fires on the host when short operators outweigh the rest") {
  const auto with_tiny = [](std::int64_t count) -> Body {
    return [count](MadeUpTrace& trace, std::int64_t at) {
      for (std::int64_t call = 0; call < count; ++call) {
        trace.op("aten::add", {at + (6 * call), at + (6 * call) + 5});
      }
      trace.op("aten::mm", {at + 700, at + 1000});
    };
  };
  CHECK(ids_of(with_tiny(100)) == Ids{"tiny-ops"});
  CHECK(ids_of(with_tiny(50)).empty());
}

TEST_CASE("shape-churn fires when the first calls of rare shapes are slow") {
  const auto with_shapes = [](bool are_new) -> Body {
    return [are_new](MadeUpTrace& trace, std::int64_t at) {
      const std::string inputs =
          R"("Input type":["float"],"Input Dims":[[)" + std::to_string(are_new ? at : 1) + "]]";
      trace.op("aten::conv2d", {at, at + 600}, 1, inputs);
      trace.op("aten::conv2d", {at + 600, at + 900}, 1, inputs);
    };
  };
  CHECK(ids_of(with_shapes(true)) == Ids{"shape-churn"});
  CHECK(ids_of(with_shapes(false)).empty());
}

TEST_CASE("the first calls of shapes that stop appearing are a one-off cost") {
  const auto with_new_shapes_until = [](std::int64_t last) {
    MadeUpTrace trace;
    for (std::int64_t step = 1; step <= 20; ++step) {
      const std::string inputs = R"("Input type":["float"],"Input Dims":[[)" +
                                 std::to_string(step <= last ? step : 99) + "]]";
      const std::int64_t at = 1000 * step;
      trace.step(step, {at, at + 1000});
      trace.op("aten::conv2d", {at, at + (step <= last ? 600 : 300)}, 1, inputs);
      trace.op("aten::conv2d", {at + 600, at + 900}, 1, inputs);
    }
    const std::vector<Finding> findings = findings_of({trace.text()});
    REQUIRE(ids_of(findings) == Ids{"shape-churn"});
    return findings[0];
  };
  CHECK(with_new_shapes_until(20).estimated_saving_us.value_or(0) == Approx(300));
  CHECK_FALSE(with_new_shapes_until(20).one_off_cost_us);
  CHECK_FALSE(with_new_shapes_until(12).estimated_saving_us);
  CHECK(with_new_shapes_until(12).one_off_cost_us.value_or(0) == Approx(12 * 300));
}

/// Twenty steps of a product. The `slow` ones first spend `time` in a range with this name.
std::string steps_delayed_by(const std::string& name, const Numbers& slow, std::int64_t time) {
  MadeUpTrace trace;
  for (std::int64_t step = 1, at = 0, version = 0; step <= 20; ++step) {
    const std::int64_t delay = std::ranges::count(slow, step) > 0 ? time : 0;
    trace.step(step, {at, at + delay + 1000});
    if (delay > 0) {
      trace.op(name, {at, at + delay});
      ++version;
    }
    at += delay;
    trace.op("Torch-Compiled Region: 0/" + std::to_string(version), {at, at + 1000});
    at += 1000;
  }
  return trace.text();
}

TEST_CASE("one stall of the loader or of a copy is not saved in every step") {
  const std::string loading = "enumerate(DataLoader)#x.__next__";
  CHECK(findings_of({steps_delayed_by(loading, {9}, 50'000)}).empty());
  CHECK(findings_of({steps_delayed_by("aten::_to_copy", {9}, 50'000)}).empty());
  CHECK(ids_of(findings_of({steps_delayed_by(loading, {9, 18}, 50'000)})) ==
        Ids{"data-loader", "unsteady"});
}

TEST_CASE("slow steps that have stopped are a one-off cost") {
  const std::vector<Finding> findings =
      findings_of({steps_delayed_by("aten::mm", {2, 3, 4, 5}, 4000)});
  REQUIRE(ids_of(findings) == Ids{"unsteady"});
  CHECK_FALSE(findings[0].estimated_saving_us);
  CHECK(findings[0].one_off_cost_us.value_or(0) == Approx(16'000));
}

TEST_CASE("in torch's trace, compiling again is a one-off cost, and makes no step unsteady") {
  const std::string compiling = "_compile.compile_inner (dynamo_timed)";
  const std::vector<Finding> findings =
      findings_of({steps_delayed_by(compiling, {5, 12, 19}, 50'000)});
  REQUIRE(ids_of(findings) == Ids{"recompile"});
  CHECK_FALSE(findings[0].estimated_saving_us);
  CHECK(findings[0].one_off_cost_us.value_or(0) == Approx(150'000));
  CHECK(findings_of({steps_delayed_by(compiling, {5}, 50'000)}).empty());
}

TEST_CASE("a first step's conversions, and a copy that a kernel hides, are no fault") {
  const std::string inputs = R"("Input Dims":[[64,64]],"Input type":["float"])";
  MadeUpTrace first;
  first.step(0, {-20'000, 1000});
  first.op("aten::_to_copy", {-20'000, 0}, 1, inputs);
  for (std::int64_t step = 1; step < 6; ++step) {
    first.step(step, {1000 * step, 1000 * (step + 1)});
    first.op("aten::mm", {1000 * step, 1000 * (step + 1)});
  }
  CHECK(findings_of({first.text()}).empty());
  CHECK(ids_of([&](MadeUpTrace& trace, std::int64_t at) {
          healthy(trace, at);
          trace.op("aten::_to_copy", {at + 20, at + 40}, 1, inputs);
          trace.work("gpu_memcpy", "Memcpy HtoD", {at + 100, at + 400},
                     trace.call("cudaMemcpyAsync", {at + 21, at + 25}), 8);
        }).empty());
}

TEST_CASE("unsteady names the steady steps, and one slow step is none") {
  const auto with_slow = [](const Numbers& slow) {
    MadeUpTrace trace;
    for (std::int64_t step = 1; step <= 20; ++step) {
      const Span span{10'000 * step,
                      (10'000 * step) + (std::ranges::count(slow, step) > 0 ? 5000 : 1000)};
      trace.step(step, span);
      trace.op("aten::mm", span);
    }
    return findings_of({trace.text()});
  };
  const std::vector<Finding> findings = with_slow({2, 5, 17});
  REQUIRE(ids_of(findings) == Ids{"unsteady"});
  CHECK_THAT(findings[0].message, ContainsSubstring("from step 6 to 16"));
  CHECK(with_slow({5}).empty());
}

}  // namespace
}  // namespace test
