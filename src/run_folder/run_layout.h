#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/paths.h"

// What the files of a run folder are called. docs/files.md describes it.

namespace stepscope::detail {

inline constexpr std::string_view kTracesFolder = "traces";
inline constexpr std::string_view kIncidentsFolder = "incidents";
inline constexpr std::string_view kSummarySuffix = ".summary.json";
/// Between rank 0's worker and the number of a rank whose summary it was sent.
inline constexpr std::string_view kSentRankMark = ".rank";

std::string summary_name(const std::string& worker);
/// Empty if the file is not named like a summary.
std::string worker_of_summary(const std::filesystem::path& summary);
/// The worker that writes `worker`'s summary: itself or, for a rank that sends it there, rank 0's.
std::string writer_of(const std::filesystem::path& folder, const std::string& worker);

std::string trace_name(const std::string& worker, std::int64_t step, bool gzip);
std::string worker_of_trace(const std::filesystem::path& trace);

/// As our summaries and traces are, and those of torch's `tensorboard_trace_handler`.
bool is_named_like_a_run_file(const std::filesystem::path& path);

/// The workers that have traces in `folder`, even if their other files are gone.
std::set<std::string> workers_with_traces(const std::filesystem::path& folder);

}  // namespace stepscope::detail
