#pragma once

#include <filesystem>
#include <map>
#include <vector>

namespace stepscope::detail {

using Paths = std::vector<std::filesystem::path>;

bool is_named_like_json(const std::filesystem::path& path);

/// The files in a folder and its subfolders that may be traces or summaries, in order of name.
Paths find_files(const std::filesystem::path& folder);

/// Takes out of `paths` the traces that have a summary there, and returns them by that summary.
std::map<std::filesystem::path, Paths> take_summarised_traces(Paths& paths);

/// The traces of a summary that was named alone, or through a link.
Paths traces_beside(const std::filesystem::path& summary);

}  // namespace stepscope::detail
