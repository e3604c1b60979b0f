#pragma once

#include <cstdint>

#include "model/profile_data.h"

namespace stepscope::detail {

/// The times that a run paid once. No finding may spread them over its steps. They all leave out
/// the first step, as the rules do.
struct OneOffs {
  CompileLog job{};               ///< It has the steps in which any rank compiled.
  std::int64_t compiling_ns = 0;  ///< In all steps, recorded or not.
  /// Of a torch trace, whose steps and rows still have the compiler's work.
  std::int64_t compiling_in_rows_ns = 0;
  /// In the collectives of recorded steps, while other ranks compiled.
  std::int64_t awaiting_compilers_ns = 0;
  /// What one step took beyond the usual, if it was several times slower than every other.
  std::int64_t spike_ns = 0;
  bool is_spike_recorded = false;

  /// Whether any of `count` steps from `first` on compiled. Past the end of a full log, any may.
  [[nodiscard]] bool has_compiled_in(std::int64_t first, std::int64_t count) const;
  /// Whether something that took this long can account for the spike.
  [[nodiscard]] bool may_be_spike(std::int64_t time_ns) const {
    return spike_ns > 0 && time_ns > spike_ns / 2;
  }
};

OneOffs find_one_offs(const ProfileData& data, const StepTotals& totals, const StepLog& steps,
                      const CompileLog& job);

/// True for our own range round a compilation, and for those that torch's profiler records.
bool is_compilation(const Key& key);

}  // namespace stepscope::detail
