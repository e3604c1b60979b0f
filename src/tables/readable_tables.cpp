// Tables for people: what their columns and footers say.

#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "tables/grid.h"
#include "tables/row_selection.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

std::string stack_cell(const std::vector<std::string>& stack, std::size_t width) {
  std::string lines;
  for (const std::string& frame : stack) {
    lines += (lines.empty() ? "" : "\n") + shortened_at_start(printable(frame), width);
  }
  return lines;
}

/// Adds the columns of figures. Each names its sort key, since the sorted one is never hidden.
class FigureColumns {
 public:
  FigureColumns(Grid& grid, const RowSelection& selection, std::string unit)
      : grid_(&grid), selection_(&selection), unit_(std::move(unit)) {}

  void time(const char* title, double KeyAverage::* time, std::string_view key, int spare) {
    add(title, key, spare, [&](const KeyAverage* row) { return format_time(row->*time, unit_); });
  }
  void share(const char* title, double KeyAverage::* time, double whole, int spare) {
    add(title, "%", spare,
        [&](const KeyAverage* row) { return format_percent(row->*time, whole); });
  }
  void bytes(const char* title, std::int64_t KeyAverage::* bytes, std::string_view key, int spare) {
    add(title, key, spare, [&](const KeyAverage* row) { return format_bytes(row->*bytes); });
  }
  void if_known(const char* title, std::optional<double> KeyAverage::* figure, std::string_view key,
                int spare, std::string (*format)(double)) {
    add(title, key, spare, [&](const KeyAverage* row) {
      const std::optional<double>& value = row->*figure;
      return value ? format(*value) : "-";
    });
  }

 private:
  void add(const char* title, std::string_view key, int spare, const auto& cell_of) {
    grid_->add(title, selection_->rows, cell_of,
               {.spare = key == selection_->sorted_by ? 0 : spare});
  }

  Grid* grid_;
  const RowSelection* selection_;
  std::string unit_;
};

void add_figures(FigureColumns add, const Table& table) {
  using Row = KeyAverage;
  add.share("Self CPU %", &Row::self_cpu_time_total, table.self_cpu_time_total, 4);
  add.time("Self CPU", &Row::self_cpu_time_total, "self_cpu_time_total", 1);
  add.share("CPU total %", &Row::cpu_time_total, table.self_cpu_time_total, 8);
  add.time("CPU total", &Row::cpu_time_total, "cpu_time_total", 2);
  add.time("CPU time avg", &Row::cpu_time, "cpu_time", 6);
  if (table.measures.device_time) {
    add.time("Self Device", &Row::self_device_time_total, "self_device_time_total", 1);
    add.share("Self Device %", &Row::self_device_time_total, table.self_device_time_total, 4);
    add.time("Device total", &Row::device_time_total, "device_time_total", 2);
    add.time("Device time avg", &Row::device_time, "device_time", 6);
  }
  if (!table.one_row_an_event) {
    add.time("Min", &Row::min, "min", 9);
    add.time("p50", &Row::p50, "p50", 7);
    add.time("p95", &Row::p95, "p95", 9);
    add.time("p99", &Row::p99, "p99", 7);
    add.time("Max", &Row::max, "max", 9);
  }
  if (table.measures.memory) {
    add.bytes("CPU Mem", &Row::cpu_memory_usage, "cpu_memory_usage", 5);
    add.bytes("Self CPU Mem", &Row::self_cpu_memory_usage, "self_cpu_memory_usage", 5);
  }
  if (table.measures.memory && !table.one_row_an_event) {
    add.bytes("Allocated", &Row::allocated_bytes, "allocated_bytes", 7);
    add.bytes("Freed", &Row::freed_bytes, "freed_bytes", 9);
    add.bytes("Peak", &Row::peak_bytes, "peak_bytes", 5);
  }
  if (table.measures.device_memory) {
    add.bytes("Device Mem", &Row::device_memory_usage, "device_memory_usage", 5);
    add.bytes("Self Device Mem", &Row::self_device_memory_usage, "self_device_memory_usage", 3);
  }
  if (table.measures.flops) {
    add.if_known("FLOPs", &Row::flops, "flops", 2, format_large);
  }
  if (table.measures.flops && !table.one_row_an_event) {
    add.if_known("FLOP/s", &Row::flops_per_second, "flops_per_second", 3, format_large);
    add.if_known("FLOP/B", &Row::arithmetic_intensity, "arithmetic_intensity", 5,
                 [](double intensity) { return format_fixed(intensity, 2); });
    if (table.measures.peak) {
      add.if_known("Of peak", &Row::peak_share, "peak_share", 3,
                   [](double share) { return format_percent(share, 1); });
    }
  }
}

void add_groups(Grid& grid, const GroupingOptions& grouping, const RowSelection& selection) {
  const auto add = [&](bool wanted, const char* title, const auto& cell_of) {
    if (wanted) {
      grid.add(title, selection.rows, cell_of, {.is_text = true});
    }
  };
  const auto listed = [&](auto field) {
    return [&selection, field](const KeyAverage* row) {
      return shortened(printable(format_item(row->*field)), selection.shapes_width);
    };
  };
  const auto inputs = [&](auto field) {
    return [cell_of = listed(field)](const KeyAverage* row) {
      return row->other_shapes ? std::string(kOtherShapesName) : cell_of(row);
    };
  };
  add(grouping.group_by_thread, "Thread", [](const KeyAverage* row) {
    return std::to_string(row->thread.value_or(0)) + " (" + printable(row->thread_name) + ")";
  });
  add(grouping.group_by_phase, "Phase", listed(&KeyAverage::phase));
  add(grouping.group_by_layer, "Layer", [&](const KeyAverage* row) {
    return row->layer.empty() ? std::string(kUnassignedName)
                              : shortened_at_start(printable(row->layer), selection.shapes_width);
  });
  add(grouping.group_by_input_shape, "Input Shapes", inputs(&KeyAverage::input_shapes));
  add(grouping.group_by_dtype, "Input Types", inputs(&KeyAverage::input_dtypes));
  add(grouping.group_by_tensor_list, "Tensor Lists", inputs(&KeyAverage::input_tensor_lists));
  if (grouping.group_by_line) {
    const auto line = [&](const KeyAverage* row) {
      return row->location
                 ? shortened_at_start(printable(row->location->to_text()), selection.source_width)
                 : "-";
    };
    grid.add("Line", selection.rows, line, {.is_text = true, .is_cut_at_start = true});
  }
  add(grouping.group_by_stack_n > 0, "Source Location",
      [&](const KeyAverage* row) { return stack_cell(row->stack, selection.source_width); });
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
  if (table.measures.device_time) {
    lines.push_back("Self device time total: " + time(table.self_device_time_total));
  }
  if (options.top_level_events_only) {
    lines.emplace_back("Only top-level calls are counted in these rows");
  }
  lines.push_back(recorded_steps_text(footer) + " (" + footer.engine + " engine)");
  if (table.grouping.group_by_phase && !footer.mean_phases.empty()) {
    lines.emplace_back("Mean step:");
    for (const NamedTime& phase : footer.mean_phases) {
      lines.back() += ' ' + printable(phase.name) + ' ' + time(phase.time_us) + ',';
    }
    lines.back().pop_back();
  }
  if (footer.work) {
    lines.push_back((footer.work->is_partial ? "FLOPs: at least " : "FLOPs: ") +
                    format_large(footer.work->flops) + "; formulas cover " +
                    format_percent(footer.work->counted_share, 1) + " of the time in operators");
  }
  if (footer.peak_bytes) {
    lines.push_back("Peak memory on the host: " + format_bytes(*footer.peak_bytes));
  }
  if (footer.validation_us > 0) {
    lines.push_back("Validation, not in the rows: " + time(footer.validation_us));
  }
  if (footer.outside_steps_us > 0) {
    lines.push_back("Set-up and other operators outside steps, not in the rows: " +
                    time(footer.outside_steps_us));
  }
  if (footer.checkpoints_us > 0) {
    lines.push_back("Checkpoints, not in the step's time: " + time(footer.checkpoints_us));
  }
  if (footer.hooks_us > 0) {
    lines.push_back("Hooks, not in the step's time: " + time(footer.hooks_us));
  }
  if (footer.compilations > 0) {
    lines.push_back("torch.compile, not in the rows: " + time(footer.compilation_us) + " in " +
                    counted(footer.compilations, "compilation"));
  }
  if (const StepHistory& steps = footer.step_history; footer.measured_overhead && steps.steps > 0) {
    lines.push_back("Time of all steps: mean " + time(steps.mean) + ", p50 " + time(steps.p50) +
                    ", p99 " + time(steps.p99) + ", max " + time(steps.max) + " in step " +
                    std::to_string(steps.slowest_step));
  }
  if (footer.measured_overhead && footer.has_settled_cost) {
    lines.push_back(measured_cost_text(footer) + " (" + time(footer.cost_us.value_or(0)) +
                    (footer.has_unbudgeted_steps ? " in the whole run" : "") + ", with " +
                    time(footer.writing_us) + " of writing)");
  } else if (footer.cost_us) {
    lines.push_back("Estimated profiler cost: " + time(*footer.cost_us) + " for " +
                    counted(footer.observed_ranges, "event"));
  }
  add_new(lines, warning_text(footer.warnings, footer.status.headlines));
  return lines;
}

Grid make_grid(const Table& table, const RowSelection& selection, const TableOptions& options) {
  const std::string& unit = options.time_unit;
  if (!unit.empty() && unit != "s" && unit != "ms" && unit != "us") {
    throw std::invalid_argument("stepscope: unknown time_unit \"" + printable(unit) +
                                "\"; use s, ms or us");
  }
  Grid grid{.header = printable(options.header),
            .footer = footer_lines(table, selection, options),
            .headlines = headline_text(table.footer.status)};
  grid.add("Name", selection.rows,
           [&](const KeyAverage* row) {  // A range has a row for the host too.
             const bool is_projected = row->on_device && row->is_user_annotation;
             return shortened((is_projected ? "on device: " : "") + printable(row->key),
                              selection.name_width);
           },
           {.is_text = true});
  add_figures({grid, selection, unit}, table);
  grid.add("# of Calls", selection.rows,
           [](const KeyAverage* row) { return std::to_string(row->count); });
  add_groups(grid, table.grouping, selection);
  return grid;
}

}  // namespace

std::string render_text(const Table& table, const TableOptions& options) {
  const RowSelection selection = select_rows(table, options,
                                             {.row_limit = 100,
                                              .name_width = 55,
                                              .shapes_width = 80,
                                              .source_width = 75,
                                              .can_fit = true});
  return text_of(make_grid(table, selection, options), selection.width);
}

std::string render_markdown(const Table& table, const TableOptions& options) {
  return markdown_of(make_grid(table, select_rows(table, options), options));
}

std::string render_html(const Table& table, const TableOptions& options) {
  return html_of(make_grid(table, select_rows(table, options), options));
}

}  // namespace stepscope::detail
