#include "accounting/wall_splitter.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <optional>
#include <utility>

namespace stepscope::detail {

void WallSplitter::add_aside(Part part, Interval time) {
  std::int64_t inner_ns = 0;
  std::erase_if(asides_, [&](const Aside& aside) {
    // By its middle, since a hook's own clock gives the start of its checkpoint only roughly.
    const std::int64_t middle_ns = std::midpoint(aside.time.start_ns, aside.time.end_ns);
    const bool is_inside = middle_ns >= time.start_ns && aside.time.end_ns <= time.end_ns;
    inner_ns += is_inside ? aside.time_ns : 0;
    return is_inside;
  });
  split_.*part += std::max<std::int64_t>(time.length() - inner_ns, 0);
  asides_.push_back({.part = part, .time = time, .time_ns = std::max(time.length(), inner_ns)});
  // A program may go on without steps for ever.
  if (constexpr std::size_t kMostKept = 256; asides_.size() > kMostKept) {
    asides_[1] = {.part = asides_[0].part,
                  .time = {asides_[0].time.start_ns, asides_[1].time.end_ns},
                  .time_ns = asides_[0].time_ns + asides_[1].time_ns};
    asides_.erase(asides_.begin());
  }
}

void WallSplitter::judge_step(Interval time) {
  const std::size_t steps = std::exchange(short_steps_, 0);
  for (std::size_t step = steps - std::min(steps, short_ns_.size()); step < steps; ++step) {
    norm_.add(std::chrono::nanoseconds(short_ns_[step % short_ns_.size()]));
  }
  std::int64_t before_ns = 0;
  std::int64_t own_ns = time.length();
  std::int64_t compiling_ns = 0;
  std::erase_if(asides_, [&](const Aside& aside) {
    if (aside.time.start_ns >= time.end_ns) {
      return false;
    }
    if (aside.time.start_ns < time.start_ns) {
      before_ns += aside.time_ns;
    } else {
      own_ns -= aside.time_ns;
      compiling_ns += aside.part == &WallSplit::compiling_ns ? aside.time_ns : 0;
    }
    return true;
  });
  has_last_step_compiled_ = compiling_ns > 0;
  split_.compiling_in_steps_ns += compiling_ns;
  if (!std::exchange(has_steps_, true)) {
    split_.setup_ns = std::max<std::int64_t>(time.start_ns - origin_ns_ - before_ns, 0);
  }
  const std::chrono::nanoseconds own(std::max<std::int64_t>(own_ns, 0));
  const std::optional<Duration> norm = norm_.add(own);
  const std::chrono::nanoseconds usual = norm ? round<std::chrono::nanoseconds>(*norm) : own;
  split_.training_ns += usual.count();
  split_.stalls_ns += (own - usual).count();
}

WallSplit WallSplitter::split(std::int64_t now_ns) const {
  WallSplit split = split_;
  for (const auto& [name, part] : kWallParts) {
    split.total_ns += split.*part;
  }
  // The parts add up to more only if they ran on several threads at once.
  split.total_ns = std::max(split.total_ns, now_ns - origin_ns_);
  return split;
}

}  // namespace stepscope::detail
