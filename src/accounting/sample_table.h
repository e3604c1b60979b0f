#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/export.h>

#include <cstdint>
#include <map>

#include "model/samples.h"

namespace stepscope::detail {

/// Adds up samples by stack and context, in bounded memory.
class STEPSCOPE_API SampleTable {
 public:
  using StackId = Samples::StackId;

  static constexpr std::size_t kUsualRows = 4096;

  explicit SampleTable(std::size_t most_rows) : most_rows_(most_rows) {}

  /// Ids hold until `keep_within_limits` returns true.
  std::uint32_t frame_id(const Frame& frame);
  StackId push(StackId outer, std::uint32_t frame);
  void add(StackId stack, const SampleContext& context, SampledTime time);
  /// Adds the rows of `more`, and its count of unrooted samples.
  void add(const Samples& more);

  /// Past the limits, the stacks with the least time are cut down to their line and, if that is not
  /// enough, to nothing. No time is lost. True if that happened.
  bool keep_within_limits();

  Samples& samples() { return samples_; }
  [[nodiscard]] const Samples& samples() const { return samples_; }

 private:
  /// In quarters of the limits, since folding must leave room for more.
  [[nodiscard]] bool is_over(std::size_t quarters) const;
  void add_outline(const Samples& from, const Samples::Row& row, const StackFacts& facts);

  std::size_t most_rows_;
  Samples samples_;
  std::map<Frame, std::uint32_t> frame_ids_;
  std::map<SampleContext, std::uint32_t> context_ids_;
  ankerl::unordered_dense::map<std::uint64_t, StackId> stack_ids_;
  ankerl::unordered_dense::map<std::uint64_t, std::uint32_t> row_ids_;
};

}  // namespace stepscope::detail
