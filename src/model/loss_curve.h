#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stepscope::detail {

/// The losses of any number of steps, as at most 512 means of neighbours.
class LossCurve {
 public:
  struct Point {
    std::int64_t first_step = 0;
    std::int64_t losses = 1;
    double mean = 0;
  };

  /// One that is not after the last point replaces the points from there on, as after resuming.
  void add(Point point) {
    while (!points_.empty() && points_.back().first_step >= point.first_step) {
      points_.pop_back();
    }
    if (!points_.empty() && points_.back().losses < losses_per_point_) {
      join(points_.back(), point);
      return;
    }
    if (points_.size() == kMostPoints) {
      for (std::size_t index = 0; index < kMostPoints; index += 2) {
        join(points_[index / 2] = points_[index], points_[index + 1]);
      }
      points_.resize(kMostPoints / 2);
      losses_per_point_ = points_.back().losses;
    }
    points_.push_back(point);
  }

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }

 private:
  static constexpr std::size_t kMostPoints = 512;

  static void join(Point& point, const Point& later) {
    point.losses += later.losses;
    point.mean += (later.mean - point.mean) * static_cast<double>(later.losses) /
                  static_cast<double>(point.losses);
  }

  std::vector<Point> points_;
  std::int64_t losses_per_point_ = 1;
};

}  // namespace stepscope::detail
