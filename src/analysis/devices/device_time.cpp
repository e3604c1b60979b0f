#include "analysis/analyses.h"
#include "analysis/by_name.h"
#include "model/range_names.h"

namespace stepscope::detail {

DeviceAnalysis analyze_device_time(const Timeline& timeline) {
  IntervalList all;
  IntervalList compute_list;
  IntervalList communication_list;
  ByName<std::int64_t> compute_by_name;
  std::int64_t kernels = 0;
  Interval span = interval_of(timeline.work().front());
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    span.end_ns = std::max(span.end_ns, work.end_ns);
    all.add(interval_of(work));
    kernels += work.key->kind == RangeKind::kernel ? 1 : 0;
    if (timeline.named_collective[index]) {
      communication_list.add(interval_of(work));
    } else if (work.key->kind == RangeKind::kernel) {
      compute_list.add(interval_of(work));
      compute_by_name[*work.key] += work.self_ns();
    }
  }
  std::int64_t compute_sum_ns = 0;
  std::int64_t tensor_core_ns = 0;
  for (const auto& [name, nanoseconds] : compute_by_name) {
    compute_sum_ns += nanoseconds;
    tensor_core_ns += is_tensor_core_kernel_name(name) ? nanoseconds : 0;
  }
  const TimeSet compute(std::move(compute_list));
  const TimeSet communication(std::move(communication_list));
  const std::int64_t span_ns = span.length() - timeline.untraced.length_in(span);
  return {.kernels = kernels,
          .span_us = to_microseconds(span_ns),
          .idle_us = to_microseconds(span_ns - TimeSet(std::move(all)).length()),
          .compute_us = to_microseconds(compute.length()),
          .communication_us = to_microseconds(communication.length()),
          .overlap_us = to_microseconds((compute & communication).length()),
          .tensor_core_share = static_cast<double>(tensor_core_ns) /
                               static_cast<double>(std::max<std::int64_t>(compute_sum_ns, 1))};
}

}  // namespace stepscope::detail
