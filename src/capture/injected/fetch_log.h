#pragma once

#include <stepscope/step_figures.h>

#include <array>
#include <cstdint>
#include <vector>

#include "accounting/intervals.h"

namespace stepscope::injected {

/// Keeps a Python loader's fetches until it is known which step each one was for, if any.
class FetchLog {
 public:
  void add(detail::Interval time, bool ends_epoch);
  /// For the latest fetch. A negative number is unknown.
  void count(std::int64_t samples, std::int64_t tokens);
  /// Drops the fetches of a validation pass.
  void forget(detail::Interval time);
  /// Drops earlier fetches too. The result is good until the next call.
  StepFigures take(detail::Interval step);

 private:
  struct Fetch {
    detail::Interval time{};
    bool ends_epoch = false;
    std::array<std::int64_t, 2> amounts{-1, -1};  ///< Samples and tokens.
  };

  std::vector<Fetch> fetches_;
  bool has_loader_ = false;
  bool has_steps_ = false;
  std::vector<Count> counts_;
};

}  // namespace stepscope::injected
