#include <stepscope/profile.h>

#include <stdexcept>
#include <system_error>

#include "files/chrome_trace.h"
#include "files/output_file.h"
#include "profile/table.h"

namespace stepscope {

void export_chrome_trace(const Profile& profile, const std::filesystem::path& path) {
  const detail::ProfileData& data = profile.data();
  if (!data.run.has_events) {
    throw std::logic_error(
        "stepscope: there is no trace to export, because max_event_bytes is 0; raise it to keep "
        "events");
  }
  if (!path.has_filename()) {
    throw std::invalid_argument("stepscope: the trace's path \"" + path.string() +
                                "\" names no file; give one such as \"trace.json\"");
  }
  if (path.has_parent_path()) {
    detail::make_folder(path.parent_path());
  }
  // Write through a link, as opening it would, instead of replacing it.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  detail::OutputFile file(error ? path : target, {.gzip = path.extension() == ".gz"});
  const detail::Footer footer = detail::make_footer(data, true, !data.segments.empty());
  detail::ChromeTraceWriter(data.run).write(file, data.segments, data.losses, footer.warnings);
  file.commit();
}

}  // namespace stepscope
