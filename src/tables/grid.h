#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::detail {

inline constexpr std::size_t kAnyWidth = std::numeric_limits<std::size_t>::max();
inline constexpr std::int64_t kNarrowestTable = 40;

struct Column {
  /// The title, then one for each row. All printable, but a stack's cell has a line for each frame.
  std::vector<std::string> cells{};
  bool is_text = false;
  /// On a narrow terminal, the highest are hidden first. 0 always stays.
  int spare = 0;
  bool is_cut_at_start = false;
};

/// What a table for people says, whatever its markup.
struct Grid {
  std::string header{};
  std::vector<Column> columns{};
  std::vector<std::string> footer{};
  std::vector<std::string> headlines{};  ///< Above everything else.

  /// The titles count as one.
  [[nodiscard]] std::size_t row_count() const { return columns.front().cells.size(); }

  /// Adds a column with `cell_of` each of `rows`.
  void add(std::string title, const auto& rows, const auto& cell_of, Column column = {}) {
    column.cells.push_back(std::move(title));
    for (const auto& row : rows) {
      column.cells.push_back(cell_of(row));
    }
    columns.push_back(std::move(column));
  }
};

/// Aligned text, with columns cut or hidden as far as it takes to fit `width`.
std::string text_of(Grid grid, std::size_t width = kAnyWidth);
std::string markdown_of(const Grid& grid);
std::string html_of(const Grid& grid);

/// Escapes what Markdown would take for markup.
std::string markdown_text(std::string_view text);

/// Breaks a line at spaces, indenting the continuations, and ends it.
std::string wrapped(std::string_view line, std::size_t width);

}  // namespace stepscope::detail
