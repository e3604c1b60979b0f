#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/profile_data.h"

// Which run each file of a reused folder belongs to. docs/files.md gives the rules.

namespace stepscope::detail {

/// What one process wrote between starting and stopping a profiler or a flight recorder.
struct RunPart {
  enum class Source : std::uint8_t {
    profiler,
    flight_recorder,
    /// Exports and torch's traces. They may name no rank, though their processes ran as one job.
    loose_traces,
  };

  RunInfo run{};
  // Unix time.
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  Source source = Source::profiler;
};

/// One run of a folder, or all of them.
class ChosenRun {
 public:
  /// `wanted` is as `LoadOptions::run`. Throws `Refusal`.
  ChosenRun(const std::vector<RunPart>& parts, std::optional<std::int64_t> wanted);

  [[nodiscard]] bool has(std::size_t part) const {
    return !status_.number || numbers_.at(part) == *status_.number;
  }
  [[nodiscard]] std::int64_t number_of(std::size_t part) const { return numbers_.at(part); }
  /// Its number and headline. The state is left to whoever reads its files.
  [[nodiscard]] const RunStatus& status() const { return status_; }
  /// When it had ended and a later run had started, in Unix time.
  [[nodiscard]] std::int64_t next_run_ns() const { return next_run_ns_; }

 private:
  std::vector<std::int64_t> numbers_;
  RunStatus status_;
  std::int64_t next_run_ns_ = INT64_MAX;
};

/// True if a flight recorder ran beside this profiler, in its process.
bool is_beside(const RunPart& flight_recorder, const RunPart& profiler);

}  // namespace stepscope::detail
