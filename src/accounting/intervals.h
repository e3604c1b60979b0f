#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace stepscope::detail {

struct Interval {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;

  [[nodiscard]] std::int64_t length() const { return end_ns - start_ns; }
};

Interval interval_of(const auto& event) {
  return {.start_ns = event.start_ns, .end_ns = event.end_ns};
}

/// Gathers intervals in any order. Those that come in order of start are joined as they come.
class IntervalList {
 public:
  void add(Interval interval) {
    if (!items_.empty() && interval.start_ns >= items_.back().start_ns &&
        interval.start_ns <= items_.back().end_ns) {
      items_.back().end_ns = std::max(items_.back().end_ns, interval.end_ns);
    } else if (interval.length() > 0) {
      items_.push_back(interval);
    }
  }

 private:
  friend class TimeSet;
  std::vector<Interval> items_;
};

/// A set of instants, as disjoint intervals in order.
class TimeSet {
 public:
  TimeSet() = default;
  explicit TimeSet(IntervalList list);

  [[nodiscard]] std::span<const Interval> intervals() const { return items_; }
  [[nodiscard]] std::int64_t length() const;
  /// How much of `window` is in the set.
  [[nodiscard]] std::int64_t length_in(Interval window) const;

  friend TimeSet operator&(const TimeSet& left, const TimeSet& right);
  friend TimeSet operator-(const TimeSet& left, const TimeSet& right);

 private:
  std::vector<Interval> items_;
};

}  // namespace stepscope::detail
