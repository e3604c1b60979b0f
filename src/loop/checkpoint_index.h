#pragma once

#include <stepscope/checkpoint.h>
#include <stepscope/export.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::detail {

/// "step-00001000" for the prefix "step".
STEPSCOPE_API std::string checkpoint_stem(std::string_view prefix, std::int64_t steps_done);

/// The options that tell one `CheckpointHook` of a run from another.
struct CheckpointSeries {
  std::string prefix{};
  std::string extension{};
  std::string goal{};
  std::optional<std::int64_t> keep{};
};

/// The checkpoints that one hook has saved over a run and its resumptions, as a small file in the
/// hidden folder `.stepscope` beside them. Only what an index lists is ever deleted. Each hook has
/// a file of its own, so that hooks and processes that share a folder need no lock.
struct STEPSCOPE_API CheckpointIndex {
  struct Entry {
    Checkpoint checkpoint{};
    std::int64_t saved_ns = 0;
    /// These two show whether someone has put another file under the checkpoint's name.
    std::int64_t bytes = 0;
    std::int64_t modified_ns = 0;

    /// For a checkpoint that has just been saved.
    static Entry of(Checkpoint checkpoint);
    [[nodiscard]] bool is_unchanged() const;
  };

  std::filesystem::path folder{};  ///< Of the checkpoints.
  CheckpointSeries series{};
  std::string training_id{};
  std::int64_t steps_done = 0;   ///< How far training had come when the index was written.
  std::vector<Entry> entries{};  ///< The newest or best first.
  std::filesystem::path file{};  ///< Empty until the index is first written.

  /// Leaves out indexes that cannot be read, and checkpoints that are gone.
  static std::vector<CheckpointIndex> read_all(const std::filesystem::path& folder);
  /// Replaces the file all at once. Throws `std::system_error`.
  void write();

  /// For a new index whose run resumes at `steps_done`: takes over the checkpoints that the same
  /// hook saved before. If it is in doubt which run is being resumed, it takes none.
  void take_over_earlier(bool is_id_inherited);
};

}  // namespace stepscope::detail
