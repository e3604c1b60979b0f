#include "tables/row_selection.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string_view>

#include "base/text.h"
#include "tables/grid.h"

namespace stepscope::detail {
namespace {

using SortValue = double (*)(const KeyAverage&);

struct SortKey {
  std::string_view name;
  SortValue value;
  bool events_have_it = true;
};

template <auto Field>
double field(const KeyAverage& row) {
  return static_cast<double>(row.*Field);
}

/// What is unknown comes last.
template <auto Field>
double if_known(const KeyAverage& row) {
  return (row.*Field).value_or(-1);
}

constexpr auto kSortKeys = std::to_array<SortKey>({
    {"self_cpu_time_total", field<&KeyAverage::self_cpu_time_total>},
    {"cpu_time_total", field<&KeyAverage::cpu_time_total>},
    {"cpu_time", field<&KeyAverage::cpu_time>},
    {"count", field<&KeyAverage::count>},
    {"min", field<&KeyAverage::min>},
    {"max", field<&KeyAverage::max>},
    {"p50", field<&KeyAverage::p50>},
    {"p95", field<&KeyAverage::p95>},
    {"p99", field<&KeyAverage::p99>},
    {"self_device_time_total", field<&KeyAverage::self_device_time_total>},
    {"device_time_total", field<&KeyAverage::device_time_total>},
    {"device_time", field<&KeyAverage::device_time>},
    {"self_cpu_memory_usage", field<&KeyAverage::self_cpu_memory_usage>},
    {"cpu_memory_usage", field<&KeyAverage::cpu_memory_usage>},
    {"self_device_memory_usage", field<&KeyAverage::self_device_memory_usage>},
    {"device_memory_usage", field<&KeyAverage::device_memory_usage>},
    {"allocated_bytes", field<&KeyAverage::allocated_bytes>, false},
    {"self_allocated_bytes", field<&KeyAverage::self_allocated_bytes>, false},
    {"freed_bytes", field<&KeyAverage::freed_bytes>, false},
    {"peak_bytes", field<&KeyAverage::peak_bytes>, false},
    {"flops", if_known<&KeyAverage::flops>},
    {"bytes_moved", if_known<&KeyAverage::bytes_moved>, false},
    {"flops_per_second", if_known<&KeyAverage::flops_per_second>, false},
    {"arithmetic_intensity", if_known<&KeyAverage::arithmetic_intensity>, false},
    {"peak_share", if_known<&KeyAverage::peak_share>, false},
});

const SortKey& find_sort_key(const std::string& given) {
  std::string name = given;
  // The spellings that torch takes.
  for (const std::string_view alias : {"cuda", "xpu", "privateuse1"}) {
    if (const std::size_t place = name.find(alias); place != std::string::npos) {
      name.replace(place, alias.size(), "device");
    }
  }
  std::string valid;
  for (const SortKey& key : kSortKeys) {
    if (key.name == name) {
      return key;
    }
    valid += (valid.empty() ? "" : ", ") + std::string(key.name);
  }
  throw std::invalid_argument("stepscope: unknown sort_by \"" + printable(given) +
                              "\"; use one of " + valid);
}

}  // namespace

std::size_t checked_limit(const char* option, std::int64_t value, std::int64_t least) {
  if (value == -1) {
    return std::numeric_limits<std::size_t>::max();
  }
  if (value < least) {
    throw std::invalid_argument("stepscope: " + std::string(option) + " is " +
                                std::to_string(value) + "; use " + std::to_string(least) +
                                " or more, or -1 for no limit");
  }
  return static_cast<std::size_t>(value);
}

std::size_t checked_width(std::optional<std::int64_t> max_width, bool is_text) {
  if (max_width && !is_text) {
    throw std::invalid_argument("stepscope: max_width is set, but only text has a width");
  }
  return checked_limit("max_width", max_width.value_or(-1), kNarrowestTable);
}

RowSelection select_rows(const Table& table, const TableOptions& options, FormatDefaults defaults) {
  const std::size_t row_limit =
      checked_limit("row_limit", options.row_limit.value_or(defaults.row_limit), 0);
  RowSelection selection;
  selection.name_width = checked_limit(
      "max_name_column_width", options.max_name_column_width.value_or(defaults.name_width), 4);
  selection.shapes_width =
      checked_limit("max_shapes_column_width",
                    options.max_shapes_column_width.value_or(defaults.shapes_width), 4);
  selection.source_width = checked_limit(
      "max_src_column_width", options.max_src_column_width.value_or(defaults.source_width), 4);
  selection.width = checked_width(options.max_width, defaults.can_fit);
  for (const KeyAverage& row : options.top_level_events_only ? table.top_level_rows : table.rows) {
    selection.rows.push_back(&row);
  }
  if (!options.sort_by.empty()) {
    const auto [name, value, events_have_it] = find_sort_key(options.sort_by);
    if (table.one_row_an_event && !events_have_it) {
      throw std::invalid_argument("stepscope: single events have no " + std::string(name) +
                                  "; sort key_averages() by it");
    }
    selection.sorted_by = name;
    std::ranges::stable_sort(selection.rows, std::greater{},
                             [value = value](const KeyAverage* row) { return value(*row); });
  }
  selection.rows_before_limit = selection.rows.size();
  selection.rows.resize(std::min(selection.rows.size(), row_limit));
  return selection;
}

}  // namespace stepscope::detail
