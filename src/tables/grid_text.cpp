// A grid as aligned text.

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "tables/grid.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kGap = "  ";
/// Figures are hidden before a text column is cut below this.
constexpr std::size_t kReadableText = 30;
constexpr std::size_t kNarrowestText = 5;

std::vector<std::string_view> lines_of(std::string_view cell) {
  std::vector<std::string_view> lines;
  for (std::size_t end = cell.find('\n'); end != std::string_view::npos; end = cell.find('\n')) {
    lines.push_back(cell.substr(0, end));
    cell.remove_prefix(end + 1);
  }
  lines.push_back(cell);
  return lines;
}

std::size_t width_of(const Column& column) {
  std::size_t width = 0;
  for (const std::string& cell : column.cells) {
    for (const std::string_view line : lines_of(cell)) {
      width = std::max(width, display_width(line));
    }
  }
  return width;
}

std::size_t line_width(const std::vector<std::size_t>& widths) {
  return std::reduce(widths.begin(), widths.end()) + (kGap.size() * (widths.size() - 1));
}

std::vector<std::size_t> widths_of(const Grid& grid, std::size_t widest_text) {
  std::vector<std::size_t> widths;
  widths.reserve(grid.columns.size());
  for (const Column& column : grid.columns) {
    widths.push_back(std::min(width_of(column), column.is_text ? widest_text : kAnyWidth));
  }
  return widths;
}

void hide_spare_columns(Grid& grid, std::size_t width) {
  std::vector<std::size_t> widths = widths_of(grid, kReadableText);
  std::string hidden;
  while (line_width(widths) > width) {
    const auto column = std::ranges::max_element(grid.columns, {}, &Column::spare);
    if (column->spare == 0) {
      break;
    }
    hidden += (hidden.empty() ? "" : ", ") + column->cells.front();
    widths.erase(widths.begin() + (column - grid.columns.begin()));
    grid.columns.erase(column);
  }
  if (!hidden.empty()) {
    grid.footer.push_back("Hidden to fit the width: " + hidden);
  }
}

std::vector<std::size_t> fitted_widths(const Grid& grid, std::size_t width) {
  std::vector<std::size_t> widths = widths_of(grid, width);
  while (line_width(widths) > width) {
    std::size_t* widest = nullptr;
    for (std::size_t index = 0; index < widths.size(); ++index) {
      if (grid.columns[index].is_text &&
          widths[index] > (widest != nullptr ? *widest : kNarrowestText)) {
        widest = &widths[index];
      }
    }
    if (widest == nullptr) {
      break;
    }
    --*widest;
  }
  return widths;
}

std::string wrapped_lines(const std::vector<std::string>& lines, std::size_t width) {
  std::string text;
  for (const std::string& line : lines) {
    text += wrapped(line, width);
  }
  return text;
}

}  // namespace

std::string wrapped(std::string_view line, std::size_t width) {
  std::string text;
  std::size_t used = 0;
  while (!line.empty()) {
    // A word comes with the space before it.
    std::string_view word = line.substr(0, line.find(' ', 1));
    line.remove_prefix(word.size());
    if (used > 0 && used + display_width(word) > width) {
      text += "\n ";
      used = 1;
    }
    text += word;
    used += display_width(word);
  }
  return text + '\n';
}

std::string text_of(Grid grid, std::size_t width) {
  if (width != kAnyWidth) {
    hide_spare_columns(grid, width);
  }
  const std::vector<std::size_t> widths = fitted_widths(grid, width);

  std::string rule;
  std::vector<std::string> rows(grid.row_count());
  for (std::size_t index = 0; index < widths.size(); ++index) {
    const Column& column = grid.columns[index];
    const std::string gap(index == 0 ? "" : kGap);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      // Only the last column has cells of several lines.
      std::string lead = gap;
      for (const std::string_view whole_line : lines_of(column.cells[row])) {
        const std::string line =
            (column.is_cut_at_start ? shortened_at_start : shortened)(whole_line, widths[index]);
        const std::string padding(widths[index] - display_width(line), ' ');
        const bool pads_after = column.is_text && index + 1 < widths.size();
        rows[row] += lead;
        rows[row].append(column.is_text ? "" : padding).append(line);
        rows[row] += pads_after ? padding : "";
        lead = '\n' + std::string(rule.size(), ' ') + gap;
      }
    }
    rule += gap + std::string(widths[index], '-');
  }

  std::string text = wrapped_lines(grid.headlines, width);
  if (!grid.header.empty()) {
    text += std::string(rule.size(), '=') + '\n' + wrapped(grid.header, width);
  }
  rows.insert(rows.begin() + 1, rule);
  rows.insert(rows.begin(), rule);
  rows.push_back(rule);
  for (const std::string& row : rows) {
    text.append(row, 0, row.find_last_not_of(' ') + 1) += '\n';
  }
  return text + wrapped_lines(grid.footer, width);
}

}  // namespace stepscope::detail
