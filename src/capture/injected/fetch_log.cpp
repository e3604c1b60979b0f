#include "capture/injected/fetch_log.h"

#include <chrono>

#include "loop/counts.h"

namespace stepscope::injected {

void FetchLog::add(detail::Interval time, bool ends_epoch) {
  // A long evaluation ends no step. Only its first and its last fetches can be a step's.
  if (constexpr std::ptrdiff_t kKeptAtEachEnd = 4096; std::ssize(fetches_) >= 3 * kKeptAtEachEnd) {
    fetches_.erase(fetches_.begin() + kKeptAtEachEnd, fetches_.end() - kKeptAtEachEnd);
  }
  fetches_.push_back({.time = time, .ends_epoch = ends_epoch});
  has_loader_ = true;
}

void FetchLog::count(std::int64_t samples, std::int64_t tokens) {
  if (!fetches_.empty()) {
    fetches_.back().amounts = {samples, tokens};
  }
}

void FetchLog::forget(detail::Interval time) {
  std::erase_if(fetches_, [&](const Fetch& fetch) {
    return fetch.time.end_ns > time.start_ns && fetch.time.start_ns < time.end_ns;
  });
}

StepFigures FetchLog::take(detail::Interval step) {
  constexpr std::array kNames{"samples", "tokens"};
  std::chrono::nanoseconds wait{};
  counts_.clear();
  std::erase_if(fetches_, [&](const Fetch& fetch) {
    if (fetch.time.start_ns >= step.end_ns) {
      return false;
    }
    const bool is_in_step = fetch.time.end_ns > step.start_ns;
    wait += std::chrono::nanoseconds(is_in_step ? fetch.time.length() : 0);
    // A loader that reads ahead hands out its last batch just after it has found the end.
    if (is_in_step || (fetch.ends_epoch && has_steps_)) {
      for (std::size_t index = 0; index < kNames.size(); ++index) {
        if (fetch.amounts[index] >= 0) {
          detail::add_count(counts_, kNames[index], static_cast<double>(fetch.amounts[index]));
        }
      }
    }
    return true;
  });
  has_steps_ = true;
  return {.counts = counts_, .data_wait = has_loader_ ? std::optional(wait) : std::nullopt};
}

}  // namespace stepscope::injected
