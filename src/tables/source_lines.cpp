#include "tables/source_lines.h"

#include <filesystem>
#include <fstream>
#include <ranges>

#include "base/text.h"
#include "tables/lines.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kMostHotLines = 20;
constexpr std::int64_t kNeighbours = 3;
constexpr std::size_t kMostSourceLines = 2000;

void read_neighbours(const Location& location, std::map<std::int64_t, std::string>& lines) {
  constexpr std::uintmax_t kLargestFile = 4U << 20U;
  constexpr std::size_t kWidest = 200;
  // It has no size unless it is a regular file, and a pipe would block.
  if (std::error_code error; std::filesystem::file_size(location.file, error) > kLargestFile) {
    return;
  }
  std::ifstream file(location.file);
  std::string text;
  for (std::int64_t number = 1; number <= location.line + kNeighbours && std::getline(file, text);
       ++number) {
    if (number >= location.line - kNeighbours) {
      text.erase(text.find_last_not_of("\r ") + 1);
      lines.try_emplace(number, shortened(valid_utf8(text), kWidest));
    }
  }
}

}  // namespace

void add_source_of_hot_lines(const SampleSets& sets, SourceLines& source) {
  std::size_t count = 0;
  for (const auto& lines : std::views::values(source)) {
    count += lines.size();
  }
  std::vector<SampleView> samples = without_setup(view_samples(sets));
  std::erase_if(samples, [](const SampleView& sample) {
    return sample.context->is_idle || !sample.facts.has_user_line();
  });
  const std::vector<LineRow> rows = rows_by_line(samples);
  for (const LineRow& row : rows | std::views::take(count < kMostSourceLines ? kMostHotLines : 0)) {
    if (row.location.line > 0) {
      auto& lines = source[row.location.file];
      if (!lines.contains(row.location.line + kNeighbours) ||
          !lines.contains(std::max<std::int64_t>(row.location.line - kNeighbours, 1))) {
        read_neighbours(row.location, lines);
      }
    }
  }
  std::erase_if(source, [](const auto& file) { return file.second.empty(); });
}

}  // namespace stepscope::detail
