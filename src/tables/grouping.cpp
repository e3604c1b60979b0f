#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>

#include "tables/table.h"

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
  if (grouping.group_by_layer) {
    require_layers(run, "group_by_layer");
  }
  const std::string by_stack = "group_by_stack_n = " + std::to_string(grouping.group_by_stack_n);
  refuse(grouping.group_by_stack_n < 0, by_stack, " is no number of frames; use 0 or more");
  if (!run.has_stacks) {
    const char* reason =
        " needs call stacks, which were not recorded; profile with with_stack = true, or with "
        "stepscope run --with-stack";
    refuse(grouping.group_by_stack_n > 0, by_stack, reason);
    refuse(grouping.group_by_line, "group_by_line", reason);
  }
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
  row.other_shapes = key.overflow && by_inputs;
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
  if (grouping.group_by_layer) {
    row.layer = key.layer;
  }
  if (grouping.group_by_line) {
    row.location = key.location();
  }
  row.stack = key.stack(static_cast<std::size_t>(grouping.group_by_stack_n));
  return row;
}

struct ByIdentity {
  bool operator()(const KeyAverage& left, const KeyAverage& right) const {
    const auto identity = [](const KeyAverage& row) {
      return std::tie(row.key, row.is_user_annotation, row.on_device, row.input_shapes,
                      row.input_dtypes, row.input_tensor_lists, row.phase, row.thread, row.stack,
                      row.layer, row.other_shapes, row.location);
    };
    return identity(left) < identity(right);
  }
};

struct Sum : StatisticsEntry {
  WorkTally work;
};

struct Group {
  Sum all;
  Sum top_level;
};

void add(Sum& sum, const StatisticsEntry& more) {
  sum.work.add(more);
  sum.statistics.merge(more.statistics);
  sum.device_ns += more.device_ns;
  sum.device_memory += more.device_memory;
}

KeyAverage with_figures(KeyAverage row, const Sum& sum, const Peak& peak) {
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
  row.cpu_memory_usage = statistics.memory.net.total;
  row.self_cpu_memory_usage = statistics.memory.net.self;
  row.allocated_bytes = statistics.memory.allocated.total;
  row.self_allocated_bytes = statistics.memory.allocated.self;
  row.freed_bytes = row.allocated_bytes - row.cpu_memory_usage;
  row.peak_bytes = statistics.memory.peak;
  row.flops = sum.work.flops();
  row.bytes_moved = sum.work.bytes();
  row.flops_per_second = sum.work.flops_per_second();
  row.arithmetic_intensity = sum.work.intensity();
  row.peak_share = sum.work.share_of(peak);
  row.device_time_total = to_microseconds(sum.device_ns.total);
  row.self_device_time_total = to_microseconds(sum.device_ns.self);
  row.device_time = row.device_time_total / static_cast<double>(statistics.count);
  row.device_memory_usage = sum.device_memory.total;
  row.self_device_memory_usage = sum.device_memory.self;
  return row;
}

}  // namespace

void require_layers(const RunInfo& run, const std::string& asked) {
  if (!run.has_layers) {
    throw std::invalid_argument(
        "stepscope: " + asked + " needs layers, which were not recorded; " +
        (run.source == Source::torch_trace
             ? "give torch.profiler with_stack=True"
             : "call watch(model) on the profiler, or profile with with_modules = true"));
  }
}

std::string row_name(const Key& key, bool has_own_steps) {
  const bool impostor =
      has_own_steps && is_operator_or_user_range(key.kind) && key.name == kStepName;
  return impostor ? std::string(kImpostorPrefix) + key.name : key.name;
}

Measures measures_of(const ProfileData& data) {
  return {.memory = data.run.has_memory,
          .device_memory = data.run.has_device_memory,
          .device_time = std::ranges::any_of(
              data.entries, [](const auto& entry) { return is_on_device(entry.key->kind); }),
          .flops = data.run.has_flops,
          .peak = data.run.peak.flops_per_second > 0};
}

std::vector<const StatisticsEntry*> entries_in_tables(const ProfileData& data, Included included) {
  std::vector<const StatisticsEntry*> entries;
  for (const StatisticsEntry& entry : data.entries) {
    if (is_in_tables(*entry.key, data.run, included)) {
      entries.push_back(&entry);
    }
  }
  std::ranges::stable_sort(entries, {},
                           [](const StatisticsEntry* entry) { return entry->key->id; });
  return entries;
}

Table group_rows(const ProfileData& data, const GroupingOptions& grouping) {
  check_grouping(grouping, data.run);

  const Included included{.validation = grouping.include_validation,
                          .outside_steps = grouping.include_setup};
  std::map<KeyAverage, Group, ByIdentity> groups;
  std::vector<const decltype(groups)::value_type*> in_order;
  std::int64_t self_ns = 0;
  std::int64_t device_ns = 0;
  for (const StatisticsEntry* entry : entries_in_tables(data, included)) {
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
    table.rows.push_back(with_figures(group->first, group->second.all, data.run.peak));
    if (group->second.top_level.statistics.count > 0) {
      table.top_level_rows.push_back(
          with_figures(group->first, group->second.top_level, data.run.peak));
    }
  }
  table.footer = make_footer(data, included, !table.rows.empty());
  return table;
}

}  // namespace stepscope::detail
