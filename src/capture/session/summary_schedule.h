#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace stepscope::detail {

/// How far a run has come. A new summary is worth taking only when this has changed.
struct Progress {
  std::int64_t steps = 0;
  std::int64_t recorded_steps = 0;
  std::int64_t ranges = 0;
  std::int64_t output_revision = 0;

  bool operator==(const Progress&) const = default;
};

/// When to refresh the summary, so that it is never two seconds behind. It reads no clock.
///
/// A summary is best taken where a step ends, since it then has whole steps. A watching thread
/// takes one that is overdue, because the process is idle, hung, or in a very long step.
class SummarySchedule {
 public:
  explicit SummarySchedule(bool has_budget) : has_budget_(has_budget) {}

  /// True if waiting for the end of another step like this one would be too late.
  [[nodiscard]] bool is_due(std::int64_t now_ns, std::int64_t step_ns,
                            std::int64_t recorded_steps) const {
    // The first rows do not wait, so that even a run that dies young has a table.
    return now_ns + step_ns >= due_ns_ || (recorded_steps > 0 && !has_recorded_step());
  }

  /// Whether a summary has been taken since the first recorded step ended.
  [[nodiscard]] bool has_recorded_step() const { return saved_.recorded_steps > 0; }

  [[nodiscard]] bool is_overdue(std::int64_t now_ns, const Progress& progress) const {
    return now_ns >= due_ns_ + kGraceNs && progress != saved_;
  }

  void note_taken(std::int64_t now_ns, std::int64_t copying_ns, const Progress& progress) {
    if ((progress.steps > 0 && saved_.steps == 0) || (progress.ranges > 0 && saved_.ranges == 0)) {
      young_since_ns_ = now_ns;
    }
    // A second is most of a young run, so its summaries come sooner while they are cheap.
    const std::int64_t sooner_ns =
        std::max((now_ns - young_since_ns_.value_or(now_ns)) / 4, 1000 * copying_ns);
    due_ns_ =
        now_ns + (has_budget_ || !young_since_ns_ ? kLongestNs
                                                  : std::clamp(sooner_ns, kShortestNs, kLongestNs));
    saved_ = progress;
  }

 private:
  static constexpr std::int64_t kShortestNs = 100'000'000;
  /// The rest of the two seconds is for the grace, the watcher's tick and the writing.
  static constexpr std::int64_t kLongestNs = 1'400'000'000;
  static constexpr std::int64_t kGraceNs = 100'000'000;

  bool has_budget_;
  std::int64_t due_ns_ = 0;
  std::optional<std::int64_t>
      young_since_ns_;  ///< The first step's end, or else the first operator.
  Progress saved_;
};

}  // namespace stepscope::detail
