#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tables/table.h"

namespace stepscope::detail {

/// What a format does when `TableOptions` leaves the choice to it. -1 is no limit.
struct FormatDefaults {
  std::int64_t row_limit = -1;
  std::int64_t name_width = -1;
  std::int64_t shapes_width = -1;
  std::int64_t source_width = -1;
  bool can_fit = false;
};

struct RowSelection {
  std::vector<const KeyAverage*> rows;
  std::size_t rows_before_limit = 0;
  std::size_t name_width = 0;
  std::size_t shapes_width = 0;
  std::size_t source_width = 0;
  std::size_t width = 0;
  std::string_view sorted_by{};
};

/// These two turn -1, for no limit, into the largest size.
std::size_t checked_limit(const char* option, std::int64_t value, std::int64_t least);
std::size_t checked_width(std::optional<std::int64_t> max_width, bool is_text);

/// Checks the options, then filters, sorts and limits the rows.
RowSelection select_rows(const Table& table, const TableOptions& options,
                         FormatDefaults defaults = {});

}  // namespace stepscope::detail
