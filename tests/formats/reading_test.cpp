#include <stepscope/core.h>

#include <fstream>

#include "formats/json/tokens.h"
#include "support/checks.h"
#include "support/made_up_trace.h"
#include "support/trace_files.h"

namespace test {
namespace {

using stepscope::detail::parse_nanoseconds;

TEST_CASE("timestamps go from their digits to nanoseconds") {
  CHECK(parse_nanoseconds("1712345678901234.567") == 1712345678901234567);
  CHECK(parse_nanoseconds("1.712345678901234567e+15") == 1712345678901234567);
  CHECK(parse_nanoseconds("\"12.5\"") == 12500);
  CHECK(parse_nanoseconds("0.0019999") == 2);
  CHECK(parse_nanoseconds("1e-05") == 0);
  CHECK(parse_nanoseconds("-3") == -3000);
  for (const char* token : {"", "null", "inf", "1x", "1e", "1e999", "18446744073709551615"}) {
    CHECK_FALSE(parse_nanoseconds(token));
  }
}

TEST_CASE("nested ranges keep their self times at the epoch's scale") {
  const auto range = [](const std::string& name, const std::string& start,
                        const std::string& length) {
    return R"({"ph":"X","cat":"cpu_op","pid":1,"tid":1,"name":")" + name +
           R"(","ts":17123456789012)" + start + R"(,"dur":)" + length + "}";
  };
  const auto rows =
      load_texts({'[' + range("c", "32.701", "7.3") + ',' + range("a", "30.001", "10") + ',' +
                  range("b", "31.601", "8.4") + ']'})
          .key_averages();
  CHECK(only_row(rows, "a").self_cpu_time_total == 1.6);
  CHECK(only_row(rows, "b").self_cpu_time_total == 1.1);
  CHECK(only_row(rows, "c").self_cpu_time_total == 7.3);
}

TEST_CASE(
    "device time goes to the innermost operator round the launch, whatever External id says") {
  MadeUpTrace trace;
  trace.op("aten::linear", {0, 100}, 1, R"("External id":1)");
  trace.op("aten::addmm", {10, 50}, 1, R"("External id":2)");
  const int graph = trace.call("cudaGraphLaunch", {20, 30});
  trace.kernel("gemm", {200, 230}, graph, 7, R"("External id":1)");
  trace.kernel("gemm", {230, 240}, graph);
  trace.work("gpu_memcpy", "Memcpy DtoH", {240, 245}, trace.call("cudaMemcpyAsync", {60, 70}));
  trace.kernel("orphan", {300, 400}, 99);
  trace.slice("gpu_user_annotation", "ProfilerStep#1", {199, 401}, 0, 7);
  trace.work("cuda_sync", "Stream Sync", {0, 500}, 98);

  const auto profile = trace.profile();
  const auto rows = profile.key_averages();
  CHECK(only_row(rows, "aten::addmm").self_device_time_total == 40);
  CHECK(only_row(rows, "aten::addmm").self_cpu_time_total == 30);
  CHECK(only_row(rows, "aten::linear").device_time_total == 45);
  CHECK(only_row(rows, "aten::linear").self_device_time_total == 5);
  CHECK(only_row(rows, "cudaGraphLaunch").device_time_total == 0);
  const auto gemm = only_row(rows, "gemm");
  CHECK((gemm.on_device && gemm.count == 2 && gemm.cpu_time_total == 0 && gemm.max == 30));
  CHECK(rows.self_device_time_total() == 145);
  CHECK(profile.recorded_steps() == 0);
  CHECK(profile.events()[0].device_time_total == 45);
}

TEST_CASE("correlations join within a file, and never across files") {
  std::vector<std::string> files;
  for (const std::int64_t step : {0, 1}) {
    MadeUpTrace trace;
    const std::int64_t start = 1000 * step;
    trace.step(step, {start, start + 100});
    trace.op("op" + std::to_string(step), {start + 1, start + 50});
    trace.kernel("kernel", {start + 60, start + 70 + step}, trace.launch({start + 2, start + 3}));
    files.push_back(trace.text());
  }
  const auto rows = load_texts(files).key_averages();
  CHECK(only_row(rows, "op0").device_time_total == 10);
  CHECK(only_row(rows, "op1").device_time_total == 11);
  CHECK(rows.recorded_steps() == 2);
}

TEST_CASE("the legacy profiler's device intervals count once") {
  const auto event = [](const std::string& pid, const std::string& name, int start, int length) {
    return R"({"name":")" + name + R"(","ph":"X","ts":)" + std::to_string(start) + R"(,"dur":)" +
           std::to_string(length) + R"(,"tid":0,"pid":")" + pid + R"( functions","args":{}})";
  };
  const auto rows =
      load_texts({'[' + event("CPU", "linear", 0, 10) + ',' + event("CUDA", "linear", 5, 30) + ',' +
                  event("CPU", "addmm", 2, 6) + ',' + event("CUDA", "addmm", 8, 20) + ']'})
          .key_averages();
  CHECK(rows.self_device_time_total() == 20);
  CHECK(rows_named(rows, "linear").at(0).device_time_total == 20);
  CHECK(rows_named(rows, "linear").at(0).self_cpu_time_total == 4);
}

TEST_CASE("a profile of several ranks sums them, and hands out each") {
  std::vector<std::string> files;
  for (const int rank : {5, 2}) {
    MadeUpTrace trace(rank);
    trace.op("aten::add", {0, rank});
    files.push_back(trace.text());
  }
  const auto profile = load_texts(files);
  CHECK(only_row(profile.key_averages(), "aten::add").cpu_time_total == 7);
  REQUIRE(profile.ranks().size() == 2);
  CHECK(profile.ranks()[1].rank() == 5);
  CHECK(profile.ranks()[1].events()[0].cpu_time_total == 5);
  CHECK_THROWS_WITH(profile.events(), ContainsSubstring("ranks()"));
}

TEST_CASE("progress is reported to the end, and its exception passes on") {
  const ScratchFolder folder;
  MadeUpTrace trace;
  trace.op("aten::add", {0, 1});
  std::ofstream(folder / "trace.json") << trace.text();
  std::pair<std::uint64_t, std::uint64_t> last;
  (void)stepscope::load(folder.path(),
                        {.on_progress = [&](auto done, auto total) { last = {done, total}; }});
  CHECK(last == std::pair<std::uint64_t, std::uint64_t>(trace.text().size(), trace.text().size()));
  const auto stop = [](auto, auto) { throw std::runtime_error("stop"); };
  CHECK_THROWS_WITH(stepscope::load(folder.path(), {.on_progress = stop}), "stop");
}

}  // namespace
}  // namespace test
