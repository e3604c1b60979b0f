#pragma once

#include <stepscope/export.h>
#include <stepscope/profile.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "model/profile_data.h"

namespace stepscope::detail {

/// One rank's summary, as it travels to rank 0.
struct SentSummary {
  std::int64_t rank = 0;
  std::int64_t pid = 0;
  std::string worker{};
  std::string packed{};  ///< The file's text, gzipped.
};

STEPSCOPE_API std::string pack_summary(const ProfileData& data, const std::string& worker);

/// One that cannot be read is left out, with a warning.
STEPSCOPE_API Profile
join_summaries(const std::vector<std::shared_ptr<const SentSummary>>& summaries);

STEPSCOPE_API std::filesystem::path kept_summary_path(const SentSummary& summary,
                                                      const std::filesystem::path& folder,
                                                      const std::string& worker);

/// Saves it in the folder of rank 0's `worker`, unless its own rank writes to that folder too.
STEPSCOPE_API void keep_summary(const SentSummary& summary, const std::filesystem::path& folder,
                                const std::string& worker);

}  // namespace stepscope::detail
