#include "profile/table_cells.h"

#include <stdexcept>

#include "profile/text.h"

namespace stepscope::detail {
namespace {

std::string stack_cell(const std::vector<std::string>& stack, std::size_t width) {
  std::string lines;
  for (const std::string& frame : stack) {
    lines += (lines.empty() ? "" : "\n") + shortened_at_start(printable(frame), width);
  }
  return lines;
}

std::vector<Column> make_columns(const Table& table, const RowSelection& selection,
                                 const std::string& unit) {
  std::vector<Column> columns;
  const auto add = [&](const char* title, bool is_text, const auto& cell_of) {
    Column& column = columns.emplace_back(Column{.cells = {title}, .is_text = is_text});
    for (const KeyAverage* row : selection.rows) {
      column.cells.push_back(cell_of(*row));
    }
  };
  const auto add_time = [&](const char* title, double KeyAverage::* time) {
    add(title, false, [&](const KeyAverage& row) { return format_time(row.*time, unit); });
  };
  const auto add_share = [&](const char* title, double KeyAverage::* time) {
    add(title, false, [&](const KeyAverage& row) {
      return format_percent(row.*time, table.self_cpu_time_total);
    });
  };
  const auto add_bytes = [&](const char* title, std::int64_t KeyAverage::* bytes) {
    add(title, false, [&](const KeyAverage& row) { return format_bytes(row.*bytes); });
  };
  const auto add_group = [&](bool wanted, const char* title, auto field) {
    if (wanted) {
      add(title, true, [&](const KeyAverage& row) {
        return shortened(printable(format_item(row.*field)), selection.shapes_width);
      });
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
  if (table.has_memory) {
    add_bytes("CPU Mem", &KeyAverage::cpu_memory_usage);
    add_bytes("Self CPU Mem", &KeyAverage::self_cpu_memory_usage);
  }
  add("# of Calls", false, [](const KeyAverage& row) { return std::to_string(row.count); });

  const GroupingOptions& grouping = table.grouping;
  if (grouping.group_by_thread) {
    add("Thread", true, [](const KeyAverage& row) {
      return std::to_string(row.thread.value_or(0)) + " (" + printable(row.thread_name) + ")";
    });
  }
  add_group(grouping.group_by_phase, "Phase", &KeyAverage::phase);
  add_group(grouping.group_by_input_shape, "Input Shapes", &KeyAverage::input_shapes);
  add_group(grouping.group_by_dtype, "Input Types", &KeyAverage::input_dtypes);
  add_group(grouping.group_by_tensor_list, "Tensor Lists", &KeyAverage::input_tensor_lists);
  if (grouping.group_by_stack_n > 0) {
    add("Source Location", true,
        [&](const KeyAverage& row) { return stack_cell(row.stack, selection.source_width); });
  }
  return columns;
}

std::vector<std::string> footer_lines(const Table& table, const RowSelection& selection,
                                      const TableOptions& options) {
  const Footer& footer = table.footer;
  const auto time = [&](double microseconds) {
    return format_time(microseconds, options.time_unit);
  };
  std::vector<std::string> lines{"Self CPU time total: " + time(table.self_cpu_time_total)};
  if (selection.rows.size() < selection.rows_before_limit) {
    lines.back() += " (showing " + std::to_string(selection.rows.size()) + " of " +
                    counted(static_cast<std::int64_t>(selection.rows_before_limit), "row") + ")";
  }
  if (options.top_level_events_only) {
    lines.emplace_back("Only top-level calls are counted in these rows");
  }
  lines.push_back("Recorded steps: " + std::to_string(footer.recorded_steps) + " of " +
                  std::to_string(footer.steps) +
                  (footer.omits_earlier_cycles ? ", the latest cycle only" : "") + " (" +
                  footer.engine + " engine)");
  if (footer.validation_us > 0) {
    lines.push_back("Validation, not in the rows: " + time(footer.validation_us));
  }
  if (footer.hooks_us > 0) {
    lines.push_back("Hooks, not in the step's time: " + time(footer.hooks_us));
  }
  if (footer.compilations > 0) {
    lines.push_back("torch.compile, not in the rows: " + time(footer.compilation_us) + " in " +
                    counted(footer.compilations, "compilation"));
  }
  lines.push_back("Estimated profiler cost: at least " + time(footer.cost_us) + " for " +
                  counted(footer.observed_ranges, "event"));
  for (const std::string& warning : footer.warnings) {
    lines.push_back("Warning: " + printable(warning));
  }
  return lines;
}

}  // namespace

TableCells make_cells(const Table& table, const TableOptions& options, FormatDefaults defaults) {
  const std::string& unit = options.time_unit;
  if (!unit.empty() && unit != "s" && unit != "ms" && unit != "us") {
    throw std::invalid_argument("stepscope: unknown time_unit \"" + printable(unit) +
                                "\"; use s, ms or us");
  }
  const RowSelection selection = select_rows(table, options, defaults);
  return {.header = printable(options.header),
          .columns = make_columns(table, selection, unit),
          .footer = footer_lines(table, selection, options)};
}

}  // namespace stepscope::detail
