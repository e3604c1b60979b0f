#include "run_folder/trace_thinning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>

namespace stepscope::detail {
namespace {

/// From 0 to 1, and the same on every rank, so that ranks trace the same steps. Multiples of the
/// golden ratio spread evenly, and unlike a fixed stride they never fall in with periodic work.
double lot_of(std::int64_t step) {
  return std::fmod(static_cast<double>(step) * (std::numbers::phi - 1), 1.0);
}

}  // namespace

std::optional<TraceReason> TraceThinner::choose(const RecordedStep& step) {
  if (++steps_ <= kEarlySteps) {
    return TraceReason::early;
  }
  // About 90 traces for each tenfold in steps: 620 in a week of 1 ms steps.
  constexpr double kSamples = 40;
  const bool is_slow = is_among_slowest(step.time_ns);
  if ((step.has_validation && keeps_validation()) ||
      lot_of(step.number) < kSamples / static_cast<double>(steps_)) {
    return is_slow ? TraceReason::slow : TraceReason::sampled;
  }
  return is_slow ? std::optional(TraceReason::slow) : std::nullopt;
}

bool TraceThinner::keeps_validation() {
  return std::has_single_bit(++validations_);
}

bool TraceThinner::is_among_slowest(std::int64_t time_ns) {
  if (slowest_ns_.size() == kSlowSteps) {
    // Without a margin, a run that slows down steadily would write every step.
    const std::int64_t least_ns = *slowest_ns_.begin();
    if (time_ns <= least_ns + (least_ns / 20)) {
      return false;
    }
    slowest_ns_.erase(slowest_ns_.begin());
  }
  slowest_ns_.insert(time_ns);
  return true;
}

std::vector<std::int64_t> KeptTraces::add(std::int64_t step, const TraceFile& file) {
  remove(step);
  files_[step] = file;
  bytes_ += file.bytes;
  std::vector<std::int64_t> surplus;
  while (const std::optional<std::int64_t> thinned = file.reason == TraceReason::unthinned
                                                         ? std::nullopt
                                                         : next_to_thin(files_.rbegin()->first)) {
    remove(surplus.emplace_back(*thinned));
    has_thinned_ = true;
  }
  while (bytes_ > limits_.bytes || files_.size() > limits_.files) {
    remove(surplus.emplace_back(files_.begin()->first));
    ++deleted_over_limit_;
  }
  return surplus;
}

void KeptTraces::remove(std::int64_t step) {
  if (const auto entry = files_.extract(step)) {
    bytes_ -= entry.mapped().bytes;
  }
}

std::vector<std::int64_t> KeptTraces::steps_from(std::int64_t first_step) const {
  const auto steps =
      std::views::keys(std::ranges::subrange(files_.lower_bound(first_step), files_.end()));
  return {steps.begin(), steps.end()};
}

std::optional<std::int64_t> KeptTraces::next_to_thin(std::int64_t newest) const {
  std::uint64_t bytes = 0;
  std::size_t count = 0;
  std::vector<std::int64_t> early;
  std::vector<std::int64_t> sampled;
  std::set<std::pair<std::int64_t, std::int64_t>> slow;  // By time.
  for (const auto& [step, file] : files_) {
    if (file.reason == TraceReason::unthinned) {
      continue;
    }
    bytes += file.bytes;
    ++count;
    if (file.reason == TraceReason::slow) {
      slow.emplace(file.step_time_ns, step);
    } else if (step != newest && file.reason == TraceReason::latest) {
      return step;
    } else if (step != newest) {
      (file.reason == TraceReason::early ? early : sampled).push_back(step);
    }
  }
  if (slow.size() > TraceThinner::kSlowSteps) {
    return slow.begin()->second;
  }
  if (bytes <= limits_.thinned_bytes && count <= limits_.thinned_files) {
    return std::nullopt;
  }
  if (!sampled.empty()) {
    return std::ranges::max(sampled, {}, lot_of);
  }
  // The very slowest step outlasts the early ones.
  for (const auto& [time_ns, step] : slow) {
    if (step != newest && step != slow.rbegin()->second) {
      return step;
    }
  }
  if (!early.empty()) {
    return early.back();
  }
  return slow.empty() || slow.rbegin()->second == newest ? std::nullopt
                                                         : std::optional(slow.rbegin()->second);
}

}  // namespace stepscope::detail
