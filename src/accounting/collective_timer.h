#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "accounting/batch.h"
#include "model/step_totals.h"

namespace stepscope::detail {

/// Adds up a step's time in collectives, for each process group. A collective on a device is timed
/// by its kernels, and any other by its range on the host.
class CollectiveTimer {
 public:
  /// `ranges` are the batch's ranges of process groups or, if it has none, its phases and user
  /// ranges that are named "communication", as a program that does not use c10d may mark them.
  void add(const Batch& batch, Ranges ranges);
  /// After the step's last batch.
  void add_step_to(CollectiveLog& log, std::int64_t step);

 private:
  struct Group {
    CollectiveLog::Period period{};
    std::vector<std::int64_t> starts_ns{};  ///< Of the period's single calls.
  };

  bool is_in_step_ = false;
  std::map<std::string, Group> step_;
};

}  // namespace stepscope::detail
