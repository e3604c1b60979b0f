#pragma once

#include <ankerl/unordered_dense.h>

#include <cstdint>
#include <deque>

#include "accounting/sample_table.h"
#include "capture/samples/raw_sample.h"

namespace stepscope::detail {

/// How far the loop has come.
struct LoopProgress {
  std::uint32_t steps_ended = 0;
  bool is_step_overdue = false;  ///< The open step has lasted far longer than any before it.
  bool has_stopped = false;
};

/// Names raw samples, finds their context, and adds them to a table.
class SampleSorter {
 public:
  /// With `guesses_steps`, as under `stepscope run`, the first step has the program's set-up in it,
  /// and the open step may turn out to be the program's end.
  SampleSorter(bool guesses_steps, std::size_t most_rows)
      : guesses_steps_(guesses_steps), most_rows_(most_rows), table_(most_rows) {}

  void add(RawSamples samples, LoopProgress progress);
  /// From a child process, which has sorted them itself.
  void add(const Samples& samples);

  Samples& samples() { return table_.samples(); }
  void clear();
  /// The processor time of threads that block the signal.
  [[nodiscard]] std::int64_t unsampled_ns() const { return unsampled_ns_; }

 private:
  void add(const RawSample& sample, When when);
  void keep_within_limits();

  bool guesses_steps_;
  std::size_t most_rows_;
  SampleTable table_;
  StackNamer namer_;
  ankerl::unordered_dense::map<const Frame*, std::uint32_t> frame_ids_;
  std::deque<RawSample> undecided_;  ///< Of the open step.
  std::int64_t unsampled_ns_ = 0;
};

}  // namespace stepscope::detail
