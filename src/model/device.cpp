#include "model/device.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "model/profile_data.h"

namespace stepscope::detail {

DeviceActivity device_activity_of(const Segments& segments) {
  DeviceActivity device;
  for (const auto& segment : segments) {
    if (segment->device_work) {
      device.work.insert(device.work.end(), segment->device_work->begin(),
                         segment->device_work->end());
    }
  }
  sort_device_work(device);
  return device;
}

void find_covered_work(std::span<DeviceWork> work) {
  // Early traces round times to microseconds.
  constexpr std::int64_t kRoundingNs = 2000;
  std::vector<DeviceWork*> order;
  for (DeviceWork& piece : work) {
    order.push_back(&piece);
  }
  std::ranges::stable_sort(order, {}, [](const DeviceWork* piece) {
    return std::tuple(piece->stream, piece->start_ns, -piece->end_ns);
  });
  // What the pieces after the current one cover: disjoint stretches, the earliest last.
  struct Stretch {
    std::int64_t start_ns;
    std::int64_t end_ns;
  };
  std::vector<Stretch> later;
  const DeviceWork* next = nullptr;
  for (DeviceWork* piece : std::views::reverse(order)) {
    if (next != nullptr && next->stream != piece->stream) {
      later.clear();
    }
    const bool outlasts_next = !later.empty() && next->end_ns <= piece->end_ns;
    Stretch joined{.start_ns = piece->start_ns, .end_ns = piece->end_ns};
    std::int64_t shared_ns = 0;
    for (; !later.empty() && later.back().start_ns < piece->end_ns; later.pop_back()) {
      shared_ns += std::min(later.back().end_ns, piece->end_ns) - later.back().start_ns;
      joined.end_ns = std::max(joined.end_ns, later.back().end_ns);
    }
    later.push_back(joined);
    piece->covered_ns = outlasts_next && shared_ns > kRoundingNs ? shared_ns : 0;
    next = piece;
  }
}

void sort_device_work(DeviceActivity& device) {
  // The stream settles ties, so that the order of a file's tracks changes no result.
  const auto place = [](const DeviceWork& work) { return std::pair(work.start_ns, work.stream); };
  if (!std::ranges::is_sorted(device.work, {}, place)) {
    std::ranges::stable_sort(device.work, {}, place);
  }
}

}  // namespace stepscope::detail
