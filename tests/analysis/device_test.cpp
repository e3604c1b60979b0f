#include <stepscope/core.h>

#include "support/checks.h"
#include "support/made_up_trace.h"

namespace test {
namespace {

using Figures = std::vector<double>;

stepscope::RankAnalysis rank_of(const MadeUpTrace& trace) {
  return analyze(trace.profile()).ranks.at(0);
}

/// Host, data loading, compute, communication, launch delay, gaps.
Figures path_of(const MadeUpTrace& trace) {
  const auto path = rank_of(trace).critical_path.value_or(stepscope::CriticalPath{});
  return {path.host_us,          path.data_loading_us, path.compute_us,
          path.communication_us, path.launch_delay_us, path.kernel_gaps_us};
}

TEST_CASE("device time is measured in unions") {
  MadeUpTrace trace;
  trace.kernel("volta_h884gemm", {0, 30}, 0);
  trace.kernel("add", {20, 50}, 0, 8);
  trace.kernel("rccl_main_kernel", {40, 70}, 0, 9);
  trace.work("gpu_memset", "Memset", {90, 100}, 0);
  const auto device = rank_of(trace).device.value_or(stepscope::DeviceAnalysis{});
  CHECK(device.kernels == 3);
  CHECK(Figures{device.span_us, device.idle_us, device.compute_us, device.communication_us,
                device.overlap_us, device.tensor_core_share} == Figures{100, 20, 50, 30, 10, 0.5});
}

TEST_CASE("idle gaps and launches are sorted by their thresholds") {
  MadeUpTrace trace;
  trace.kernel("k", {60, 100}, trace.launch({0, 51}));
  trace.kernel("k", {129, 200}, trace.launch({51, 61}));
  trace.kernel("k", {230, 240}, trace.launch({70, 80}));
  trace.kernel("k", {257, 260}, trace.launch({241, 260}));
  const auto rank = rank_of(trace);
  const auto& stream = rank.streams.at(0);
  CHECK(Figures{stream.busy_us, stream.kernel_wait_us, stream.other_idle_us, stream.host_wait_us} ==
        Figures{124, 29, 30, 17});
  CHECK(stream.max_queue_length == 2);
  CHECK(stream.mean_queue_length == Approx((60.0 + 78 + 160 + 16) / 257));
  const auto& launches = rank.launches.at(0);
  CHECK(Figures{launches.host_us, launches.device_us, launches.delay_us} ==
        Figures{90, 124, 9 + 68 + 150});
  CHECK(Numbers{launches.calls, launches.shorter_than_launch, launches.slow_calls,
                launches.long_delays} == Numbers{4, 2, 1, 1});
}

TEST_CASE("a queue is full from 1,024 launches") {
  MadeUpTrace trace;
  for (std::int64_t index = 0; index < 1025; ++index) {
    trace.kernel("k", {5000 + (10 * index), 5010 + (10 * index)}, trace.launch({index, index + 1}));
  }
  const auto stream = rank_of(trace).streams.at(0);
  CHECK(stream.max_queue_length == 1025);
  CHECK(stream.queue_full_us == 5010 - 1023);
}

TEST_CASE("kernels, copies and sequences are grouped") {
  MadeUpTrace trace;
  for (const std::int64_t start : {0, 100, 200}) {
    trace.op("aten::conv2d", {start, start + 20});
    trace.op("aten::cudnn_convolution", {start + 1, start + 19});
    trace.work("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", {start + 20, start + 22},
               trace.call("cudaMemcpyAsync", {start + 2, start + 3}), 7,
               start > 0 ? R"("bytes":8000)" : "");
    trace.kernel(start < 200 ? "conv" : "other", {start + 30, start + (start == 0 ? 40 : 60)},
                 trace.launch({start + 4, start + 5}), 7,
                 R"("est. achieved occupancy %":)" + std::to_string(start));
  }
  const auto rank = rank_of(trace);
  const auto& conv = rank.kernels.at(0);
  CHECK((conv.name == "conv" && conv.op == "aten::cudnn_convolution" && conv.calls == 2));
  CHECK(Figures{conv.total_us, conv.mean_us, conv.min_us, conv.max_us} == Figures{40, 20, 10, 30});
  CHECK(conv.occupancy_percent == 75);
  CHECK_FALSE(conv.blocks_per_sm);
  const auto& copies = rank.copies.at(0);
  CHECK((copies.direction == "HtoD" && copies.calls == 3 && copies.bytes == 16000 &&
         copies.bandwidth_gb_s == 4));
  REQUIRE(rank.sequences.size() == 2);
  const auto& usual = rank.sequences[0];
  CHECK((usual.op == "aten::conv2d" && usual.count == 2 && usual.device_us == 44 &&
         usual.host_us == 40));
  CHECK(usual.kernels.at(1) == "conv");
}

TEST_CASE("the critical path follows launches, stream order and a blocking call") {
  MadeUpTrace trace;
  trace.step(0, {0, 300});
  trace.range("enumerate(DataLoader)#x.__next__", {0, 40});
  trace.kernel("first", {57, 150}, trace.launch({45, 50}));
  trace.kernel("second", {153, 250}, trace.launch({55, 60}));
  trace.kernel("beside", {70, 200}, trace.launch({61, 62}), 8);
  SECTION("without a wait, the host is the path") {
    CHECK(path_of(trace) == Figures{260, 40, 0, 0, 0, 0});
  }
  SECTION("a wait for the device") {
    trace.call("cudaDeviceSynchronize", {65, 255});
    CHECK(path_of(trace) == Figures{60, 40, 190, 0, 7, 3});
  }
  SECTION("a wait for one stream") {
    trace.work("cuda_sync", "Stream Sync", {65, 255},
               trace.call("cudaStreamSynchronize", {65, 255}), 8);
    CHECK(path_of(trace) == Figures{122, 40, 130, 0, 8, 0});
  }
}

TEST_CASE("the critical path crosses streams, by sync records or by inference") {
  MadeUpTrace trace;
  trace.step(0, {0, 50});
  trace.kernel("gemm", {10, 200}, trace.launch({0, 5}));
  const int record = trace.call("cudaEventRecord", {6, 7});
  const int wait = trace.call("cudaStreamWaitEvent", {8, 9});
  trace.kernel("ncclKernel", {204, 300}, trace.launch({10, 15}), 8);
  SECTION("recorded") {
    trace.work(
        "cuda_sync", "Stream Wait Event", {8, 9}, wait, 8,
        R"("wait_on_stream":7,"wait_on_cuda_event_record_corr_id":)" + std::to_string(record));
    trace.kernel("unrelated", {20, 203}, trace.launch({16, 17}), 9);
  }
  SECTION("inferred") {}
  CHECK(path_of(trace) == Figures{5, 0, 190, 96, 5, 4});
}

}  // namespace
}  // namespace test
