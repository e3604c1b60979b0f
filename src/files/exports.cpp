// The files that a user asks for by name.

#include <stepscope/profile.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>

#include "files/chrome_trace.h"
#include "files/output_file.h"
#include "profile/table.h"
#include "profile/text.h"

namespace stepscope {
namespace {

/// Semicolons part the frames, and a space the figure.
std::string folded_name(const std::string& name) {
  std::string text = printable(name);
  std::ranges::replace_if(text, [](char letter) { return letter == ' ' || letter == ';'; }, '_');
  return text;
}

}  // namespace

void export_chrome_trace(const Profile& profile, const std::filesystem::path& path) {
  const detail::ProfileData& data = profile.data();
  detail::require_one_rank(data, "be exported, though merge() joins their files");
  if (!data.run.has_events) {
    throw std::logic_error(std::string("stepscope: there is no trace to export, because ") +
                           detail::why_no_events(data.run));
  }
  detail::OutputFile file = detail::open_export(path, "trace.json");
  const detail::Footer footer = detail::make_footer(data, true, !data.segments.empty());
  detail::ChromeTraceWriter(data.run).write(
      file, data.segments,
      {.losses = data.losses, .warnings = footer.warnings, .metadata = data.metadata}, data.device);
  file.commit();
}

void export_stacks(const Profile& profile, const std::filesystem::path& path) {
  const detail::ProfileData& data = profile.data();
  if (!data.run.has_stacks) {
    throw std::logic_error(
        "stepscope: there are no stacks to export; profile with with_stack = true");
  }
  std::map<std::string, std::int64_t> self_ns;
  for (const detail::StatisticsEntry& entry : data.entries) {
    if (detail::is_in_tables(*entry.key, data.run, false) && !is_on_device(entry.key->kind)) {
      const std::vector<std::string> stack = entry.key->stack();
      std::string line;
      for (const std::string& frame : std::views::reverse(stack)) {
        line += folded_name(frame) + ';';
      }
      self_ns[line + folded_name(entry.key->name)] += entry.statistics.self_ns;
    }
  }
  std::string text;
  for (const auto& [line, nanoseconds] : self_ns) {
    if (const std::int64_t microseconds = (nanoseconds + 500) / 1000; microseconds > 0) {
      text += line + ' ' + std::to_string(microseconds) + '\n';
    }
  }
  detail::OutputFile file = detail::open_export(path, "stacks.txt");
  file.write(text);
  file.commit();
}

}  // namespace stepscope
