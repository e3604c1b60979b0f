#include "accounting/intervals.h"

#include <limits>

namespace stepscope::detail {

TimeSet::TimeSet(IntervalList list) {
  if (std::ranges::is_sorted(list.items_, {}, &Interval::start_ns)) {
    items_ = std::move(list.items_);
    return;
  }
  std::ranges::stable_sort(list.items_, {}, &Interval::start_ns);
  IntervalList joined;
  for (const Interval& interval : list.items_) {
    joined.add(interval);
  }
  items_ = std::move(joined.items_);
}

std::int64_t TimeSet::length() const {
  std::int64_t sum = 0;
  for (const Interval& interval : items_) {
    sum += interval.length();
  }
  return sum;
}

std::int64_t TimeSet::length_in(Interval window) const {
  std::int64_t sum = 0;
  for (auto item = std::ranges::upper_bound(items_, window.start_ns, {}, &Interval::end_ns);
       item != items_.end() && item->start_ns < window.end_ns; ++item) {
    sum += std::min(item->end_ns, window.end_ns) - std::max(item->start_ns, window.start_ns);
  }
  return sum;
}

TimeSet operator&(const TimeSet& left, const TimeSet& right) {
  TimeSet common;
  auto first = left.items_.begin();
  auto second = right.items_.begin();
  while (first != left.items_.end() && second != right.items_.end()) {
    const Interval both{.start_ns = std::max(first->start_ns, second->start_ns),
                        .end_ns = std::min(first->end_ns, second->end_ns)};
    if (both.start_ns < both.end_ns) {
      common.items_.push_back(both);
    }
    ++(first->end_ns < second->end_ns ? first : second);
  }
  return common;
}

TimeSet operator-(const TimeSet& left, const TimeSet& right) {
  TimeSet outside;
  outside.items_.reserve(right.items_.size() + 1);
  std::int64_t start_ns = std::numeric_limits<std::int64_t>::min();
  for (const Interval& interval : right.items_) {
    outside.items_.push_back({.start_ns = start_ns, .end_ns = interval.start_ns});
    start_ns = interval.end_ns;
  }
  outside.items_.push_back(
      {.start_ns = start_ns, .end_ns = std::numeric_limits<std::int64_t>::max()});
  return left & outside;
}

}  // namespace stepscope::detail
