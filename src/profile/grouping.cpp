#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>

#include "profile/table.h"

namespace stepscope::detail {
namespace {

void check_grouping(const GroupingOptions& grouping, const RunInfo& run) {
  const auto refuse = [](bool asked, const std::string& option, const char* reason) {
    if (asked) {
      throw std::invalid_argument("stepscope: " + option + reason);
    }
  };
  if (!run.has_shapes) {
    const char* reason =
        " needs the operators' inputs, which were not recorded; profile with record_shapes = true";
    refuse(grouping.group_by_input_shape, "group_by_input_shape", reason);
    refuse(grouping.group_by_dtype, "group_by_dtype", reason);
    refuse(grouping.group_by_tensor_list, "group_by_tensor_list", reason);
  }
  refuse(grouping.group_by_tensor_list && !run.has_tensor_lists, "group_by_tensor_list",
         " needs the shapes inside tensor lists, which this LibTorch's profiler does not report; "
         "use Engine::native");
  refuse(grouping.group_by_layer, "group_by_layer",
         " is not available in this release; put a Scope round each layer instead");
  const std::string by_stack = "group_by_stack_n = " + std::to_string(grouping.group_by_stack_n);
  refuse(grouping.group_by_stack_n < 0, by_stack, " is no number of frames; use 0 or more");
  refuse(grouping.group_by_stack_n > 0 && !run.has_stacks, by_stack,
         " needs call stacks, which were not recorded; profile with with_stack = true");
}

/// A row with only the fields set that tell it from the others.
KeyAverage identify(const StatisticsEntry& entry, const GroupingOptions& grouping,
                    bool has_own_steps) {
  const Key& key = *entry.key;
  const bool by_inputs =
      grouping.group_by_input_shape || grouping.group_by_dtype || grouping.group_by_tensor_list;
  KeyAverage row;
  if (grouping.group_by_thread) {
    row.thread = entry.thread->id;
    row.thread_name = entry.thread->name;
  }
  if (key.overflow && (by_inputs || grouping.group_by_phase || grouping.group_by_stack_n > 0 ||
                       key.name == kOverflowName)) {
    row.key = kOverflowName;
    return row;
  }
  row.key = row_name(key, has_own_steps);
  row.is_user_annotation = is_user_annotation(key.kind);
  row.on_device = is_on_device(key.kind);
  for (const Input& input : key.inputs) {
    if (grouping.group_by_input_shape) {
      row.input_shapes.push_back(input.shape);
    }
    if (grouping.group_by_dtype) {
      row.input_dtypes.push_back(input.type);
    }
    if (grouping.group_by_tensor_list) {
      row.input_tensor_lists.push_back(input.list);
    }
  }
  // Overloads with no list must not split merely by their number of inputs.
  if (std::ranges::all_of(row.input_tensor_lists, &std::vector<Shape>::empty)) {
    row.input_tensor_lists.clear();
  }
  if (grouping.group_by_phase) {
    row.phase = key.phase;
  }
  row.stack = key.stack(static_cast<std::size_t>(grouping.group_by_stack_n));
  return row;
}

struct ByIdentity {
  bool operator()(const KeyAverage& left, const KeyAverage& right) const {
    const auto identity = [](const KeyAverage& row) {
      return std::tie(row.key, row.is_user_annotation, row.on_device, row.input_shapes,
                      row.input_dtypes, row.input_tensor_lists, row.phase, row.thread, row.stack);
    };
    return identity(left) < identity(right);
  }
};

struct Group {
  StatisticsEntry all;
  StatisticsEntry top_level;
};

void add(StatisticsEntry& sum, const StatisticsEntry& more) {
  sum.statistics.merge(more.statistics);
  sum.device_ns += more.device_ns;
  sum.device_memory += more.device_memory;
}

KeyAverage with_figures(KeyAverage row, const StatisticsEntry& sum) {
  const Statistics& statistics = sum.statistics;
  row.count = statistics.count;
  row.cpu_time_total = row.on_device ? 0 : to_microseconds(statistics.total_ns);
  row.self_cpu_time_total = to_microseconds(statistics.self_ns);
  row.cpu_time = row.cpu_time_total / static_cast<double>(statistics.count);
  row.min = to_microseconds(statistics.min_ns);
  row.max = to_microseconds(statistics.max_ns);
  row.p50 = statistics.percentile_ns(50) / 1000;
  row.p95 = statistics.percentile_ns(95) / 1000;
  row.p99 = statistics.percentile_ns(99) / 1000;
  row.cpu_memory_usage = statistics.memory.total;
  row.self_cpu_memory_usage = statistics.memory.self;
  row.device_time_total = to_microseconds(sum.device_ns.total);
  row.self_device_time_total = to_microseconds(sum.device_ns.self);
  row.device_time = row.device_time_total / static_cast<double>(statistics.count);
  row.device_memory_usage = sum.device_memory.total;
  row.self_device_memory_usage = sum.device_memory.self;
  return row;
}

}  // namespace

std::string row_name(const Key& key, bool has_own_steps) {
  const bool impostor = has_own_steps && key.kind <= RangeKind::user && key.name == kStepName;
  return impostor ? "user: " + key.name : key.name;
}

Measures measures_of(const ProfileData& data) {
  return {.memory = data.run.has_memory,
          .device_memory = data.run.has_device_memory,
          .device_time = std::ranges::any_of(
              data.entries, [](const auto& entry) { return is_on_device(entry.key->kind); })};
}

Table group_rows(const ProfileData& data, const GroupingOptions& grouping) {
  check_grouping(grouping, data.run);

  std::vector<const StatisticsEntry*> entries;
  for (const StatisticsEntry& entry : data.entries) {
    if (is_in_tables(*entry.key, data.run, grouping.include_validation)) {
      entries.push_back(&entry);
    }
  }
  std::ranges::stable_sort(entries, {},
                           [](const StatisticsEntry* entry) { return entry->key->id; });

  std::map<KeyAverage, Group, ByIdentity> groups;
  std::vector<const decltype(groups)::value_type*> in_order;
  std::int64_t self_ns = 0;
  std::int64_t device_ns = 0;
  for (const StatisticsEntry* entry : entries) {
    const auto [group, is_new] =
        groups.try_emplace(identify(*entry, grouping, data.recorded_steps > 0));
    if (is_new) {
      in_order.push_back(&*group);
    }
    add(group->second.all, *entry);
    if (entry->key->top_level) {
      add(group->second.top_level, *entry);
    }
    self_ns += entry->statistics.self_ns;
    // Operators' rows count the same work again.
    if (is_on_device(entry->key->kind) && entry->key->kind != RangeKind::device_range) {
      device_ns += entry->device_ns.self;
    }
  }

  Table table{.grouping = grouping,
              .measures = measures_of(data),
              .self_cpu_time_total = to_microseconds(self_ns),
              .self_device_time_total = to_microseconds(device_ns)};
  for (const auto* group : in_order) {
    table.rows.push_back(with_figures(group->first, group->second.all));
    if (group->second.top_level.statistics.count > 0) {
      table.top_level_rows.push_back(with_figures(group->first, group->second.top_level));
    }
  }
  table.footer = make_footer(data, grouping.include_validation, !table.rows.empty());
  return table;
}

}  // namespace stepscope::detail
