// The files that a user asks for by name.

#include <stepscope/export_files.h>

#include <stdexcept>

#include "base/output_file.h"
#include "formats/trace/trace_writer.h"
#include "tables/table.h"

namespace stepscope {

void export_chrome_trace(const Profile& profile, const std::filesystem::path& path) {
  const detail::ProfileData& data = profile.data();
  detail::require_one_rank(data, "be exported, though merge() joins their files");
  if (!data.run.has_events) {
    throw std::logic_error(std::string("stepscope: there is no trace to export, because ") +
                           detail::why_no_events(data.run));
  }
  detail::OutputFile file = detail::open_export(path, "trace.json");
  const detail::Footer footer = detail::make_footer(data, {}, !data.segments.empty());
  detail::ChromeTraceWriter(data.run).write(
      file, data.segments,
      {.losses = data.losses,
       .warnings = footer.warnings,
       .metadata = data.metadata,
       .layers = data.layers,
       .is_thinned = data.is_thinned && data.run.source != detail::Source::capture,
       // Samples cover the whole run, so the exports of its cycles would each repeat them.
       .samples = data.is_one_cycle ? detail::SampleSets() : data.samples},
      data.device);
  file.commit();
}

void export_stacks(const Profile& profile, const std::filesystem::path& path) {
  const std::string text = folded_stacks(profile);
  detail::OutputFile file = detail::open_export(path, "stacks.txt");
  file.write(text);
  file.commit();
}

}  // namespace stepscope
