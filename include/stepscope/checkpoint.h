#pragma once

#include <stepscope/export.h>
#include <stepscope/loop.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace stepscope {

namespace detail {
inline constexpr const char* kDefaultCheckpointPrefix = "step";
inline constexpr const char* kDefaultCheckpointExtension = ".pt";
}  // namespace detail

struct Checkpoint {
  std::filesystem::path path{};
  std::int64_t steps_done = 0;    ///< The `first_step` to resume with.
  std::optional<double> value{};  ///< Of the goal's metric.
  bool is_finite = true;          ///< False if some training metric was NaN or infinite.
  /// The `first_epoch` and `first_batch` to resume with. Unset if only the file's name is known.
  std::optional<std::int64_t> epoch{};
  std::optional<std::int64_t> batches_done{};
  std::string training_id{};
  bool after_break = false;  ///< Its last step was left by `break` or `return`.
  HookState hook_state{};
};

/// Which of a folder's checkpoints to look at. Unset: any that the folder's index lists.
struct CheckpointFilter {
  std::optional<std::string> prefix{};
  std::optional<std::string> extension{};
};

/// The checkpoint that was saved last in `folder`, or none if there is none or no such folder.
/// Where the index lists none, it is the file named as a checkpoint that has the most steps.
STEPSCOPE_API std::optional<Checkpoint> latest_checkpoint(const std::filesystem::path& folder,
                                                          const CheckpointFilter& filter = {});

/// Options for a `Loop` or `Trainer` that goes on after `checkpoint` or, with none, starts afresh.
/// Loading the weights is up to the caller.
STEPSCOPE_API LoopOptions resume_from(const std::optional<Checkpoint>& checkpoint);

}  // namespace stepscope
