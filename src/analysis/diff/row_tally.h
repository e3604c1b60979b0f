#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "analysis/diff/run_sample.h"

namespace stepscope::detail {

/// Gathers each row's figures step by step, over all threads.
class RowTally {
 public:
  void add_steps(const ProfileData& data, const CallTree& tree, const std::vector<Step>& steps,
                 std::size_t skipped);
  [[nodiscard]] std::map<RowId, RowSample> rows() const;

 private:
  /// Sums of per-step totals and of their squares. A step without the row adds nothing to either.
  struct Moments {
    std::int64_t in_step_ns = 0;
    double sum = 0;
    double squares = 0;

    void close_step();
  };
  struct Row {
    std::int64_t count = 0;
    bool is_in_step = false;
    Moments cpu{};
    Moments device{};
  };

  void add(const Key& key, std::int64_t cpu_ns, std::int64_t device_ns);
  void close_step();

  std::map<RowId, Row> rows_;
  std::unordered_map<const Key*, Row*> rows_by_key_;
  std::vector<Row*> rows_in_step_;
  double steps_ = 0;
};

}  // namespace stepscope::detail
