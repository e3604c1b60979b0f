#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stepscope {

struct TableOptions {
  /// A row's field, largest first. Empty keeps the order of first appearance.
  std::string sort_by{};
  /// -1 shows all rows. Unset: 100 in a text table, and all in CSV, JSON and Markdown.
  std::optional<std::int64_t> row_limit{};
  /// A title. CSV has no place for one, and refuses it.
  std::string header{};
  /// Counts only the calls made outside any other operator or user range.
  bool top_level_events_only = false;
  /// -1 never cuts a name. Unset: 55 in a text table, and no cut in CSV, JSON and Markdown.
  std::optional<std::int64_t> max_name_column_width{};
  /// For shapes and the other groupings' columns; -1 never cuts. Unset: 80 in a text table, and no
  /// cut in Markdown and HTML. CSV and JSON refuse this and the two below.
  std::optional<std::int64_t> max_shapes_column_width{};
  /// The same for each frame of a stack, whose start is cut. Unset: 75 in a text table.
  std::optional<std::int64_t> max_src_column_width{};
  /// "s", "ms" or "us". Empty: whichever suits each figure.
  std::string time_unit{};
  /// Fits a text table into this many columns, by cutting names and hiding the less important
  /// figures. Other formats refuse it.
  std::optional<std::int64_t> max_width{};
};

/// For printing an analysis or a diff.
struct ListingOptions {
  /// For each list that is sorted by time. -1 shows all. Unset: 10, and all in JSON.
  std::optional<std::int64_t> row_limit{};
  /// Fits text into this many columns. Other formats refuse it.
  std::optional<std::int64_t> max_width{};
};

}  // namespace stepscope
