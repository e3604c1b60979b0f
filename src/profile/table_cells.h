#pragma once

#include <string>
#include <vector>

#include "profile/row_selection.h"
#include "profile/table.h"

namespace stepscope::detail {

struct Column {
  /// The title, then one for each row. All printable, but a stack's cell has a line for each frame.
  std::vector<std::string> cells;
  bool is_text = false;
};

/// What a table for people says, whatever its markup.
struct TableCells {
  std::string header;
  std::vector<Column> columns;
  std::vector<std::string> footer;

  /// The titles count as one.
  [[nodiscard]] std::size_t row_count() const { return columns.front().cells.size(); }
};

TableCells make_cells(const Table& table, const TableOptions& options,
                      FormatDefaults defaults = {});

}  // namespace stepscope::detail
