#pragma once

#include <stepscope/checkpoint.h>
#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/metric_goal.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace stepscope {

namespace detail {
struct CheckpointIndex;
}

struct CheckpointOptions {
  std::filesystem::path output_dir = "checkpoints";
  /// Writes a file or a folder at the path, and throws if it cannot.
  std::function<void(const std::filesystem::path&)> save{};
  std::optional<std::int64_t> keep = 3;  ///< Unset: all.
  /// Unset: it saves after each epoch, or where its trigger fires, and when the run ends, and keeps
  /// the last. Set: it saves when the goal is judged, and keeps the best.
  std::optional<MetricGoal> goal{};
  std::string prefix = detail::kDefaultCheckpointPrefix;
  std::string extension = detail::kDefaultCheckpointExtension;
  /// While the latest value of one of these is NaN or infinite, nothing is saved.
  std::vector<std::string> require_finite = {"loss"};
  bool save_at_end = true;  ///< With no goal: the steps since the last checkpoint.
  Console console{};
};

/// Saves whole checkpoints or none, and deletes one only after a newer or better one is on disk.
/// Unlike other hooks, it throws if it cannot write.
class STEPSCOPE_API CheckpointHook : public GoalHook {
 public:
  explicit CheckpointHook(CheckpointOptions options);

  /// Those that are kept, of this run and the runs that it resumes, the newest or best first.
  [[nodiscard]] const std::vector<Checkpoint>& checkpoints() const { return kept_; }

  void on_run_begin(Context& context) override;
  void on_step_end(Context& context) override;
  void on_epoch_end(Context& context) override;
  void on_run_end(Context& context) override;

 protected:
  void judge(Context& context, const MetricGoal& goal, double value) override;
  /// The slow part: saving, flushing and deleting.
  virtual void write(const Checkpoint& checkpoint, std::ptrdiff_t place);
  /// Says, once for each reason, why a checkpoint is not saved.
  void skip(const std::string& reason);

 private:
  void note_health(const Context& context);
  void delete_surplus();
  void update_index(const std::function<void()>& change);
  void note_progress(const Context& context);
  void note_hook_state(const Context& context);
  void save_latest(Context& context);
  void save(Context& context, std::ptrdiff_t place, std::optional<double> value);

  CheckpointOptions options_;
  std::shared_ptr<detail::CheckpointIndex> index_;  ///< Made when a run begins.
  std::vector<Checkpoint> kept_;                    ///< Those of `index_`.
  std::set<std::string> not_finite_;
  std::vector<std::string> never_logged_;
  std::int64_t steps_when_saved_ = 0;
  std::int64_t process_ = 0;
};

}  // namespace stepscope
