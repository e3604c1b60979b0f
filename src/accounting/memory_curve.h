#pragma once

#include <stepscope/memory.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::detail {

/// Counts the changes to a ledger, to say which of two things came first.
using MemorySerial = std::uint64_t;

/// Memory over one step, in a bounded number of points: the first, the last, and the highest of
/// each stretch of time. The stretches grow with the step.
class MemoryCurve {
 public:
  struct Point {
    std::int64_t time_ns = 0;  ///< From the step's start.
    MemorySerial serial = 0;
    MemoryByKind bytes{};
    std::string phase{};
  };

  void add(std::int64_t time_ns, MemorySerial serial, const MemoryByKind& bytes,
           std::string_view phase);
  void end_with(Point last) { points_.push_back(std::move(last)); }
  /// For what turns out to have been so since `serial`.
  void correct(MemorySerial serial, MemoryKind kind, std::int64_t bytes);

  [[nodiscard]] std::vector<MemoryPoint> points() const;

 private:
  void widen_stretches();
  [[nodiscard]] bool shares_stretch(const Point& point, std::int64_t time_ns) const {
    return point.time_ns >> stretch_bits_ == time_ns >> stretch_bits_;
  }

  std::vector<Point> points_;
  int stretch_bits_ = 0;
};

}  // namespace stepscope::detail
