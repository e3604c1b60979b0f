#pragma once

#include <cstdint>

namespace stepscope::detail {

/// Keeps track of the ranges that the calling thread begins, for as long as it lives.
///
/// LibTorch's profiler frees its events when it stops. A range that is open then, and ends while a
/// later profile runs, writes into the freed memory. So such ranges are ended first.
class OpenRanges {
 public:
  OpenRanges();
  OpenRanges(const OpenRanges&) = delete;
  OpenRanges& operator=(const OpenRanges&) = delete;
  ~OpenRanges();

  /// Their own ends, when they come, do nothing.
  void end_all();

  /// The ranges so far, counting those of the threads that this one has handed work to.
  [[nodiscard]] std::int64_t begun() const;

 private:
  std::uint64_t callback_;
  std::int64_t begun_before_;
};

}  // namespace stepscope::detail
