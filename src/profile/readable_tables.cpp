// Tables for people: aligned text and Markdown.

#include <algorithm>
#include <string_view>

#include "profile/row_selection.h"
#include "profile/table.h"
#include "profile/text.h"

namespace stepscope::detail {
namespace {

struct Column {
  std::vector<std::string> cells;  ///< The title, then one for each row. All printable.
  bool is_text = false;
};

std::vector<Column> make_columns(const Table& table, const RowSelection& selection) {
  std::vector<Column> columns;
  const auto add = [&](const char* title, bool is_text, const auto& cell_of) {
    Column& column = columns.emplace_back(Column{.cells = {title}, .is_text = is_text});
    for (const KeyAverage* row : selection.rows) {
      column.cells.push_back(cell_of(*row));
    }
  };
  const auto add_time = [&](const char* title, double KeyAverage::* time) {
    add(title, false, [&](const KeyAverage& row) { return format_time(row.*time); });
  };
  const auto add_share = [&](const char* title, double KeyAverage::* time) {
    add(title, false, [&](const KeyAverage& row) {
      return format_percent(row.*time, table.self_cpu_time_total);
    });
  };
  const auto add_list = [&](bool wanted, const char* title, auto list) {
    if (wanted) {
      add(title, true, [&](const KeyAverage& row) { return printable(format_item(row.*list)); });
    }
  };

  add("Name", true,
      [&](const KeyAverage& row) { return shortened(printable(row.key), selection.name_width); });
  add_share("Self CPU %", &KeyAverage::self_cpu_time_total);
  add_time("Self CPU", &KeyAverage::self_cpu_time_total);
  add_share("CPU total %", &KeyAverage::cpu_time_total);
  add_time("CPU total", &KeyAverage::cpu_time_total);
  add_time("CPU time avg", &KeyAverage::cpu_time);
  if (!table.one_row_an_event) {
    add_time("Min", &KeyAverage::min);
    add_time("p50", &KeyAverage::p50);
    add_time("p95", &KeyAverage::p95);
    add_time("p99", &KeyAverage::p99);
    add_time("Max", &KeyAverage::max);
  }
  add("# of Calls", false, [](const KeyAverage& row) { return std::to_string(row.count); });

  const GroupingOptions& grouping = table.grouping;
  if (grouping.group_by_thread) {
    add("Thread", true, [](const KeyAverage& row) {
      return std::to_string(row.thread.value_or(0)) + " (" + printable(row.thread_name) + ")";
    });
  }
  if (grouping.group_by_phase) {
    add("Phase", true, [](const KeyAverage& row) { return printable(format_item(row.phase)); });
  }
  add_list(grouping.group_by_input_shape, "Input Shapes", &KeyAverage::input_shapes);
  add_list(grouping.group_by_dtype, "Input Types", &KeyAverage::input_dtypes);
  add_list(grouping.group_by_tensor_list, "Tensor Lists", &KeyAverage::input_tensor_lists);
  return columns;
}

std::vector<std::string> footer_lines(const Table& table, const RowSelection& selection,
                                      const TableOptions& options) {
  const Footer& footer = table.footer;
  std::vector<std::string> lines{"Self CPU time total: " + format_time(table.self_cpu_time_total)};
  if (selection.rows.size() < selection.rows_before_limit) {
    lines.back() += " (showing " + std::to_string(selection.rows.size()) + " of " +
                    counted(static_cast<std::int64_t>(selection.rows_before_limit), "row") + ")";
  }
  if (options.top_level_events_only) {
    lines.emplace_back("Only top-level calls are counted in these rows");
  }
  lines.push_back("Recorded steps: " + std::to_string(footer.recorded_steps) + " of " +
                  std::to_string(footer.steps) + " (" + footer.engine + " engine)");
  if (footer.validation_us > 0) {
    lines.push_back("Validation, not in the rows: " + format_time(footer.validation_us));
  }
  if (footer.hooks_us > 0) {
    lines.push_back("Hooks, not in the step's time: " + format_time(footer.hooks_us));
  }
  lines.push_back("Estimated profiler cost: at least " + format_time(footer.cost_us) + " for " +
                  counted(footer.observed_ranges, "event"));
  for (const std::string& warning : footer.warnings) {
    lines.push_back("Warning: " + printable(warning));
  }
  return lines;
}

std::string markdown_text(std::string_view text) {
  // Brackets stay, for the sake of shapes: they make no link once "](" is broken up.
  constexpr std::string_view kMarkup = "\\`*_<>|~&#$(";
  std::string escaped;
  for (const char character : text) {
    const bool harmless_parenthesis = character == '(' && !escaped.ends_with(']');
    if (kMarkup.find(character) != std::string_view::npos && !harmless_parenthesis) {
      escaped += '\\';
    }
    escaped += character;
  }
  return escaped;
}

}  // namespace

std::string render_text(const Table& table, const TableOptions& options) {
  constexpr std::size_t kWidestList = 80;
  const RowSelection selection = select_rows(table, options, {.row_limit = 100, .name_width = 55});
  std::vector<Column> columns = make_columns(table, selection);

  std::string rule;
  std::vector<std::string> lines(selection.rows.size() + 1);
  for (Column& column : columns) {
    const bool is_first = &column == &columns.front();
    std::size_t width = 0;
    for (std::string& cell : column.cells) {
      if (!is_first) {
        cell = shortened(cell, kWidestList);
      }
      width = std::max(width, display_width(cell));
    }
    const std::string gap = is_first ? "" : "  ";
    rule += gap + std::string(width, '-');
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::string& cell = column.cells[line];
      const std::string padding(width - display_width(cell), ' ');
      lines[line] += gap;
      lines[line] += column.is_text ? cell + padding : padding + cell;
    }
  }

  std::string text;
  if (!options.header.empty()) {
    text += std::string(rule.size(), '=') + '\n' + printable(options.header) + '\n';
  }
  lines.insert(lines.begin() + 1, rule);
  lines.insert(lines.begin(), rule);
  lines.push_back(rule);
  for (const std::string& line : lines) {
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  for (const std::string& line : footer_lines(table, selection, options)) {
    text += line + '\n';
  }
  return text;
}

std::string render_markdown(const Table& table, const TableOptions& options) {
  const RowSelection selection = select_rows(table, options);
  const std::vector<Column> columns = make_columns(table, selection);

  std::string text;
  if (!options.header.empty()) {
    text += "### " + markdown_text(printable(options.header)) + "\n\n";
  }
  for (const Column& column : columns) {
    text += "| " + column.cells.front() + ' ';
  }
  text += "|\n";
  for (const Column& column : columns) {
    text += column.is_text ? "|---" : "|--:";
  }
  text += "|\n";
  for (std::size_t row = 1; row <= selection.rows.size(); ++row) {
    for (const Column& column : columns) {
      text += "| " + markdown_text(column.cells[row]) + ' ';
    }
    text += "|\n";
  }
  text += '\n';
  for (const std::string& line : footer_lines(table, selection, options)) {
    text += "- " + markdown_text(line) + '\n';
  }
  return text;
}

}  // namespace stepscope::detail
