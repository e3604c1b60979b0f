#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/json/byte_source.h"
#include "formats/json/text_window.h"
#include "formats/key_pool.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// What one file says of one rank. Times are Unix nanoseconds.
struct RecordedFile {
  std::filesystem::path path{};
  /// A trace's has events and no entries yet; a summary's has only entries.
  ProfileData data{};
  bool names_rank = false;
  bool is_merged = false;
  bool written_by_us = false;
  std::int64_t end_ns = 0;
  std::int64_t event_count = 0;
  std::vector<std::int64_t> step_starts_ns{};
  std::set<std::int64_t> step_numbers{};
  /// A summary and its traces have the same. An export and torch's traces have none.
  std::optional<std::int64_t> profiler_start_ns{};
  bool names_state = false;  ///< Summaries of format 1 need not say whether their run finished.
  std::filesystem::file_time_type written{};  ///< Of a summary, from just before it was read.
  /// A dead process's summary whose totals are left to its traces, which go further.
  bool is_overtaken = false;

  // For rewriting it.
  Metadata members{};
  std::int64_t base_ns = 0;
  bool has_zeroed_times = false;
  std::set<std::string> pids{};

  [[nodiscard]] bool is_summary() const { return data.run.source == Source::summary; }
};

struct ReadOptions {
  bool python_frames_as_rows = false;
  std::size_t window_size = TextWindow::kUsualSize;
};

/// Reads a trace or a summary. Only a merged trace gives several. Throws `Refusal`.
std::vector<RecordedFile> read_recorded_file(ByteSourcePtr source,
                                             const std::filesystem::path& path,
                                             const std::shared_ptr<KeyPool>& keys,
                                             const ReadOptions& options);

}  // namespace stepscope::detail
