#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

// Which steps get a trace where no schedule names them, and which of those files stay on disk.

namespace stepscope::detail {

/// Why a trace is written. When room runs out, those later in this list are deleted first.
enum class TraceReason : std::uint8_t {
  unthinned,  ///< A schedule or `stepscope capture` named it, or thinning is off.
  early,
  slow,
  sampled,
  latest,  ///< It is replaced by the next trace that is written.
};

struct RecordedStep {
  std::int64_t number = 0;
  std::int64_t time_ns = 0;  ///< Without validation.
  bool has_validation = false;
};

/// Chooses among a run's recorded steps as they end.
class TraceThinner {
 public:
  static constexpr std::int64_t kEarlySteps = 100;
  static constexpr std::size_t kSlowSteps = 20;

  /// Nothing if the step gets no trace.
  std::optional<TraceReason> choose(const RecordedStep& step);
  /// Whether a step that was not chosen gets a trace after all, because validation follows it.
  bool keeps_validation();
  /// The same for a step that ends a cycle or an epoch which has a file of its own.
  bool keeps_cycle_end() { return ++cycle_ends_ <= kEarlySteps; }

 private:
  bool is_among_slowest(std::int64_t time_ns);

  std::int64_t steps_ = 0;
  std::uint64_t validations_ = 0;
  std::int64_t cycle_ends_ = 0;
  std::multiset<std::int64_t> slowest_ns_;
};

struct TraceFile {
  TraceReason reason = TraceReason::unthinned;
  std::int64_t step_time_ns = 0;
  std::uint64_t bytes = 0;
};

struct TraceLimits {
  std::uint64_t bytes = 0;
  /// Small traces would use up the disk's inodes, and our list of them memory, before the bytes.
  std::size_t files = 100'000;
  std::uint64_t thinned_bytes = std::uint64_t{1} << 30U;
  std::size_t thinned_files = 1000;
};

/// One worker's traces on disk, by step. It touches no file itself.
class KeptTraces {
 public:
  explicit KeptTraces(TraceLimits limits) : limits_(limits) {}

  /// Replaces any entry for `step`. Returns the steps whose files must now be deleted.
  std::vector<std::int64_t> add(std::int64_t step, const TraceFile& file);
  void remove(std::int64_t step);

  [[nodiscard]] std::vector<std::int64_t> steps_from(std::int64_t first_step) const;
  /// How many made way under `TraceLimits::bytes` or `files`.
  [[nodiscard]] std::int64_t deleted_over_limit() const { return deleted_over_limit_; }
  [[nodiscard]] bool has_thinned() const { return has_thinned_; }

 private:
  [[nodiscard]] std::optional<std::int64_t> next_to_thin(std::int64_t newest) const;

  TraceLimits limits_;
  std::map<std::int64_t, TraceFile> files_;
  std::uint64_t bytes_ = 0;
  std::int64_t deleted_over_limit_ = 0;
  bool has_thinned_ = false;
};

}  // namespace stepscope::detail
