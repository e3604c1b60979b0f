#include <algorithm>

#include "analysis/analyses.h"

namespace stepscope::detail {
namespace {

/// CUDA blocks the host when this many launches are waiting.
constexpr std::int64_t kFullQueue = 1024;

void add_idle_gaps(StreamAnalysis& stream, const Timeline& timeline,
                   const std::vector<std::size_t>& indices) {
  std::int64_t host_wait_ns = 0;
  std::int64_t kernel_wait_ns = 0;
  std::int64_t other_ns = 0;
  std::int64_t busy_ns = 0;
  std::int64_t free_ns = timeline.work()[indices.front()].start_ns;
  for (const std::size_t index : indices) {
    const DeviceWork& work = timeline.work()[index];
    const Interval gap{.start_ns = free_ns, .end_ns = std::max(work.start_ns, free_ns)};
    const std::int64_t gap_ns = gap.length() - timeline.untraced.length_in(gap);
    busy_ns += std::max<std::int64_t>(work.end_ns - gap.end_ns, 0);
    if (work.launch.record != nullptr && work.launch.record->start_ns > free_ns) {
      host_wait_ns += gap_ns;
    } else {
      (gap_ns < kKernelWaitNs ? kernel_wait_ns : other_ns) += gap_ns;
    }
    free_ns = std::max(free_ns, work.end_ns);
  }
  stream.busy_us = to_microseconds(busy_ns);
  stream.host_wait_us = to_microseconds(host_wait_ns);
  stream.kernel_wait_us = to_microseconds(kernel_wait_ns);
  stream.other_idle_us = to_microseconds(other_ns);
}

void add_queue(StreamAnalysis& stream, const Timeline& timeline,
               const std::vector<std::size_t>& indices) {
  std::vector<std::int64_t> launches;
  std::vector<std::int64_t> starts;
  for (const std::size_t index : indices) {
    if (const DeviceWork& work = timeline.work()[index]; work.launch.record != nullptr) {
      // The two clocks can disagree, and nothing starts before its launch.
      launches.push_back(std::min(work.launch.record->start_ns, work.start_ns));
      starts.push_back(work.start_ns);
    }
  }
  if (launches.empty()) {
    return;
  }
  std::ranges::sort(launches);
  std::int64_t length = 0;
  std::int64_t now_ns = launches.front();
  std::int64_t full_ns = 0;
  double area = 0;
  auto launch = launches.begin();
  for (auto start = starts.begin(); start != starts.end();) {
    const bool is_launch = launch != launches.end() && *launch <= *start;
    const std::int64_t time_ns = is_launch ? *launch++ : *start++;
    area += static_cast<double>(length) * static_cast<double>(time_ns - now_ns);
    full_ns += length >= kFullQueue ? time_ns - now_ns : 0;
    length += is_launch ? 1 : -1;
    stream.max_queue_length = std::max(stream.max_queue_length, length);
    now_ns = time_ns;
  }
  const Interval span{.start_ns = launches.front(), .end_ns = now_ns};
  const std::int64_t span_ns = span.length() - timeline.untraced.length_in(span);
  stream.mean_queue_length = area / static_cast<double>(std::max<std::int64_t>(span_ns, 1));
  stream.queue_full_us = to_microseconds(full_ns);
}

}  // namespace

std::map<StreamId, std::vector<std::size_t>> work_by_stream(const Timeline& timeline) {
  std::map<StreamId, std::vector<std::size_t>> streams;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    streams[timeline.work()[index].stream].push_back(index);
  }
  return streams;
}

std::vector<StreamAnalysis> analyze_streams(const Timeline& timeline) {
  std::vector<StreamAnalysis> streams;
  for (const auto& [id, indices] : work_by_stream(timeline)) {
    StreamAnalysis& stream =
        streams.emplace_back(StreamAnalysis{.device = id.device, .stream = id.stream});
    add_idle_gaps(stream, timeline, indices);
    add_queue(stream, timeline, indices);
  }
  return streams;
}

}  // namespace stepscope::detail
