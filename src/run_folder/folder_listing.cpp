#include "run_folder/folder_listing.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <system_error>

#include "base/compressor.h"
#include "base/text.h"
#include "formats/flight/status.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

/// In order of name. Hidden and temporary files are someone's unfinished work.
void list_folder(const fs::path& folder, fs::directory_options options, Paths& files,
                 Paths& folders) {
  std::set<fs::directory_entry> entries{fs::directory_iterator(folder, options),
                                        fs::directory_iterator()};
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    std::error_code ignored;
    if (name.starts_with('.') || name.ends_with(".tmp") || name.ends_with(kStatusSuffix)) {
      continue;
    }
    if (entry.is_directory(ignored)) {
      folders.push_back(entry);
    } else if (entry.is_regular_file(ignored) || !entry.exists(ignored)) {
      files.push_back(entry);
    }
  }
}

/// Subfolders may hold a dataset, so only what is named like a trace is taken from them. Incidents
/// repeat a run's steps.
void search(const fs::path& folder, int depth, Paths& found) {
  constexpr int kDeepest = 3;
  Paths files;
  Paths folders;
  list_folder(
      folder,
      depth > 0 ? fs::directory_options::skip_permission_denied : fs::directory_options::none,
      files, folders);
  std::ranges::copy_if(files, std::back_inserter(found), [&](const fs::path& file) {
    return depth == 0 || is_named_like_json(file);
  });
  for (const fs::path& inner : folders) {
    if (depth < kDeepest && inner.filename() != kIncidentsFolder) {
      search(inner, depth + 1, found);
    }
  }
}

}  // namespace

bool is_named_like_json(const fs::path& path) {
  const std::string name = lower_case(path.filename());
  return name.find(".json") != std::string::npos || compression_named_by(name) != Compression::none;
}

Paths find_files(const fs::path& folder) {
  Paths found;
  search(folder, 0, found);
  return found;
}

std::map<fs::path, Paths> take_summarised_traces(Paths& paths) {
  const std::set<fs::path> all(paths.begin(), paths.end());
  std::map<fs::path, Paths> by_summary;
  std::erase_if(paths, [&](const fs::path& path) {
    const fs::path summary = path.parent_path().parent_path() / summary_name(worker_of_trace(path));
    const bool is_summarised =
        path.parent_path().filename() == kTracesFolder && all.contains(summary);
    if (is_summarised) {
      by_summary[summary].push_back(path);
    }
    return is_summarised;
  });
  return by_summary;
}

Paths traces_beside(const fs::path& summary) {
  std::error_code unknown;
  const fs::path real = fs::canonical(summary, unknown);
  Paths traces = files_in(real.parent_path() / kTracesFolder);
  std::erase_if(traces, [&](const fs::path& trace) {
    return worker_of_trace(trace) != worker_of_summary(real);
  });
  return traces;
}

}  // namespace stepscope::detail
