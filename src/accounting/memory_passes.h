#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "accounting/batch.h"

namespace stepscope::detail {

/// Finds each thread's backward passes, since what a pass allocates and leaves alive is gradients.
/// Phases would not do: a program may mark its own, and only steps have any.
class BackwardPasses {
 public:
  struct End {
    std::int64_t time_ns = 0;
    std::int64_t thread = 0;
  };

  void add(const Batch& batch);
  [[nodiscard]] bool has_open_pass() const { return !open_until_ns_.empty(); }

  // Of the last batch.
  [[nodiscard]] bool is_in_node(std::int64_t thread, std::int64_t time_ns) const;
  /// In order of time.
  [[nodiscard]] const std::vector<End>& ends() const { return ends_; }

 private:
  void add_thread(std::int64_t thread, const std::vector<std::int64_t>& breaks);

  std::map<std::int64_t, std::vector<Interval>> nodes_;  ///< By thread: the outermost, in order.
  std::vector<End> ends_;
  /// By thread, for a pass that may go on: the end of its latest node.
  std::map<std::int64_t, std::int64_t> open_until_ns_;
};

}  // namespace stepscope::detail
