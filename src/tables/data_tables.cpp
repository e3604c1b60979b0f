// Tables for programs: JSON and CSV, with the same fields.

#include <stdexcept>
#include <string_view>

#include "base/json_output.h"
#include "base/text.h"
#include "tables/lines.h"
#include "tables/row_selection.h"
#include "tables/status_json.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

Json fields_of(const KeyAverage& row, const GroupingOptions& grouping, std::size_t name_width) {
  Json fields{{"key", shortened(valid_utf8(row.key), name_width)},
              {"count", row.count},
              {"input_shapes", row.input_shapes}};
  if (grouping.group_by_dtype) {
    fields["input_dtypes"] = row.input_dtypes;
  }
  if (grouping.group_by_tensor_list) {
    fields["input_tensor_lists"] = row.input_tensor_lists;
  }
  if (grouping.group_by_phase) {
    fields["phase"] = valid_utf8(row.phase);
  }
  if (grouping.group_by_layer) {
    fields["layer"] = valid_utf8(row.layer);
  }
  if (grouping.group_by_thread) {
    fields["thread"] = row.thread.value_or(0);
    fields["thread_name"] = valid_utf8(row.thread_name);
  }
  if (grouping.group_by_line) {
    fields["location"] = location_json(row.location);
  }
  if (grouping.group_by_stack_n > 0) {
    Json& stack = fields["stack"] = Json::array();
    for (const std::string& frame : row.stack) {
      stack.push_back(valid_utf8(frame));
    }
  }
  fields.update(Json{{"cpu_time_total", row.cpu_time_total},
                     {"self_cpu_time_total", row.self_cpu_time_total},
                     {"cpu_time", row.cpu_time},
                     {"min", row.min},
                     {"max", row.max},
                     {"p50", row.p50},
                     {"p95", row.p95},
                     {"p99", row.p99},
                     {"device_time_total", row.device_time_total},
                     {"self_device_time_total", row.self_device_time_total},
                     {"cpu_memory_usage", row.cpu_memory_usage},
                     {"self_cpu_memory_usage", row.self_cpu_memory_usage},
                     {"flops", count_json(row.flops)},
                     {"is_user_annotation", row.is_user_annotation},
                     {"on_device", row.on_device},
                     {"device_time", row.device_time},
                     {"device_memory_usage", row.device_memory_usage},
                     {"self_device_memory_usage", row.self_device_memory_usage},
                     {"allocated_bytes", row.allocated_bytes},
                     {"self_allocated_bytes", row.self_allocated_bytes},
                     {"freed_bytes", row.freed_bytes},
                     {"peak_bytes", row.peak_bytes},
                     {"bytes_moved", count_json(row.bytes_moved)},
                     {"flops_per_second", or_null(row.flops_per_second)},
                     {"arithmetic_intensity", or_null(row.arithmetic_intensity)},
                     {"peak_share", or_null(row.peak_share)},
                     {"other_shapes", row.other_shapes}});
  return fields;
}

RowSelection select_data_rows(const Table& table, const TableOptions& options) {
  if (options.max_shapes_column_width || options.max_src_column_width ||
      !options.time_unit.empty()) {
    throw std::invalid_argument(
        "stepscope: CSV and JSON have whole lists and times in microseconds; leave time_unit, "
        "max_shapes_column_width and max_src_column_width unset");
  }
  return select_rows(table, options);
}

std::string csv_cell(const Json& value) {
  if (value.is_null()) {
    return {};
  }
  if (value.is_number()) {
    return value.dump();
  }
  return csv_field(value.is_string() ? value.get<std::string>() : value.dump());
}

}  // namespace

std::string render_json(const Table& table, const TableOptions& options) {
  const RowSelection selection = select_data_rows(table, options);
  Json rows = Json::array();
  for (const KeyAverage* row : selection.rows) {
    rows.push_back(fields_of(*row, table.grouping, selection.name_width));
  }
  Json document{{"rows", std::move(rows)},
                {"warnings", table.footer.warnings},
                {"engine", table.footer.engine},
                {"steps", table.footer.steps},
                {"recorded_steps", table.footer.recorded_steps},
                {"self_cpu_time_total", table.self_cpu_time_total},
                {"self_device_time_total", table.self_device_time_total},
                {"compilation_time", table.footer.compilation_us},
                {"estimated_cost", or_null(table.footer.cost_us)},
                {"run", status_json(table.footer.status)}};
  if (table.footer.measured_overhead) {
    document["overhead_budget"] = table.footer.overhead_budget;
    document["measured_overhead"] = *table.footer.measured_overhead;
  }
  if (const StepHistory& steps = table.footer.step_history; steps.steps > 0) {
    document["step_time"] = {{"mean", steps.mean},
                             {"min", steps.min},
                             {"max", steps.max},
                             {"p50", steps.p50},
                             {"p95", steps.p95},
                             {"p99", steps.p99},
                             {"slowest_step", steps.slowest_step}};
  }
  if (!options.header.empty()) {
    document["header"] = options.header;
  }
  return json_text(document) + '\n';
}

std::string render_csv(const Table& table, const TableOptions& options) {
  if (!options.header.empty()) {
    throw std::invalid_argument("stepscope: CSV has no place for the header \"" +
                                printable(options.header) + "\"; leave header empty");
  }
  const RowSelection selection = select_data_rows(table, options);
  std::string text;
  const Json titles = fields_of({}, table.grouping, selection.name_width);
  for (const auto& title : titles.items()) {
    text += title.key() + ',';
  }
  text.back() = '\n';
  for (const KeyAverage* row : selection.rows) {
    Json fields = fields_of(*row, table.grouping, selection.name_width);
    if (row->location) {
      fields["location"] = valid_utf8(row->location->to_text());
    }
    for (const Json& value : fields) {
      text += csv_cell(value) + ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace stepscope::detail
