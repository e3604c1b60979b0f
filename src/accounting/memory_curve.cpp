#include "accounting/memory_curve.h"

#include <ranges>
#include <utility>

#include "model/memory_use.h"
#include "model/profile_data.h"

namespace stepscope::detail {

void MemoryCurve::add(std::int64_t time_ns, MemorySerial serial, const MemoryByKind& bytes,
                      std::string_view phase) {
  time_ns = std::max(time_ns, points_.empty() ? 0 : points_.back().time_ns);
  if (points_.size() < 2 || !shares_stretch(points_.back(), time_ns)) {
    points_.emplace_back();
  } else if (bytes.total() <= points_.back().bytes.total()) {
    return;
  }
  points_.back() = {
      .time_ns = time_ns, .serial = serial, .bytes = bytes, .phase = std::string(phase)};
  while (points_.size() >= kMostMemoryPoints) {  // That leaves room for the last.
    widen_stretches();
  }
}

void MemoryCurve::correct(MemorySerial serial, MemoryKind kind, std::int64_t bytes) {
  for (Point& point : std::views::reverse(points_)) {
    if (point.serial < serial) {
      return;
    }
    point.bytes[kind] += bytes;
  }
}

std::vector<MemoryPoint> MemoryCurve::points() const {
  std::vector<MemoryPoint> points;
  points.reserve(points_.size());
  for (const Point& point : points_) {
    points.push_back({point.bytes, to_microseconds(point.time_ns), point.phase});
  }
  return points;
}

void MemoryCurve::widen_stretches() {
  ++stretch_bits_;
  for (Point& point : std::exchange(points_, {})) {
    if (points_.size() < 2 || !shares_stretch(points_.back(), point.time_ns)) {
      points_.push_back(std::move(point));
    } else if (point.bytes.total() > points_.back().bytes.total()) {
      points_.back() = std::move(point);
    }
  }
}

}  // namespace stepscope::detail
