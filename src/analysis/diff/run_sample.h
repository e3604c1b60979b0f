#pragma once

#include <stepscope/profile.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "accounting/steps.h"
#include "analysis/significance.h"

namespace stepscope::detail {

/// A name, and whether it is on the device.
using RowId = std::pair<std::string, bool>;

/// Per step and rank, in microseconds.
struct RowSample {
  double count = 0;
  Sample cpu_time{};
  Sample device_time{};
};

/// What a diff compares of one run.
struct RunSample {
  Sample step_time{};
  std::int64_t warmup_steps = 0;
  std::map<RowId, RowSample> rows{};
  double median_us = 0;
  bool is_from_totals = false;  ///< The spread of its rows is unknown.
  bool knows_first_steps = true;
  bool omits_stub = false;
};

/// A run's steps, from which a sample is taken once the warm-up is agreed.
class RunSteps {
 public:
  explicit RunSteps(const Profile& profile);

  /// The run's very first step, and any after it that stand out as slow.
  [[nodiscard]] std::int64_t apparent_warmup() const;
  /// 0 if it has none.
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] RunSample sample(std::int64_t warmup_steps) const;

 private:
  struct Rank {
    Profile profile;
    CallTree tree;
    std::vector<Step> steps;
  };

  [[nodiscard]] RunSample sample_of_recorded(std::int64_t warmup_steps) const;
  /// From the statistics of all steps, less the warm-up, whose events thinning keeps.
  [[nodiscard]] RunSample sample_of_thinned(std::int64_t warmup_steps) const;

  Profile profile_;
  std::vector<Rank> ranks_;
  /// In order, each the slowest rank's. Empty if only totals are known.
  std::vector<double> times_us_;
  bool starts_at_step_zero_ = false;
  bool has_stub_ = false;
  bool is_thinned_ = false;  ///< So `times_us_` are no fair sample.
};

}  // namespace stepscope::detail
