#include <stepscope/events.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "tables/event_tree.h"
#include "tables/table.h"

namespace stepscope {
namespace {

constexpr int kShownFrames = 5;  // Each takes a line of its row.

KeyAverage row_of(const Event& event) {
  const double time = event.on_device ? event.device_time_total : event.cpu_time_total;
  const std::ptrdiff_t frames = std::min<std::ptrdiff_t>(std::ssize(event.stack), kShownFrames);
  return {.key = event.name,
          .count = 1,
          .is_user_annotation = event.is_user_annotation,
          .input_shapes = event.input_shapes,
          .cpu_time_total = event.cpu_time_total,
          .self_cpu_time_total = event.self_cpu_time_total,
          .cpu_time = event.cpu_time_total,
          .min = time,
          .max = time,
          .p50 = time,
          .p95 = time,
          .p99 = time,
          .device_time_total = event.device_time_total,
          .self_device_time_total = event.self_device_time_total,
          .cpu_memory_usage = event.cpu_memory_usage,
          .self_cpu_memory_usage = event.self_cpu_memory_usage,
          .flops = event.flops,
          .stack = {event.stack.begin(), event.stack.begin() + frames},
          .on_device = event.on_device,
          .device_time = event.device_time_total,
          .device_memory_usage = event.device_memory_usage,
          .self_device_memory_usage = event.self_device_memory_usage};
}

detail::Table table_of(const detail::EventTree& tree, bool top_level_only) {
  detail::Table table{.grouping = {.group_by_input_shape = tree.has_shapes},
                      .one_row_an_event = true,
                      .measures = tree.measures,
                      .footer = tree.footer};
  std::vector<KeyAverage>& rows = top_level_only ? table.top_level_rows : table.rows;
  for (std::size_t index = 0; index < tree.events.size(); ++index) {
    const Event& event = tree.events[index];
    table.self_cpu_time_total += event.self_cpu_time_total;
    // An operator has its kernels' time too, so only one of the two is counted.
    if (event.on_device == tree.has_device_work && !(event.on_device && event.is_user_annotation)) {
      table.self_device_time_total += event.self_device_time_total;
    }
    if (!event.stack.empty()) {
      table.grouping.group_by_stack_n = kShownFrames;
    }
    if (!top_level_only || tree.top_level[index]) {
      rows.push_back(row_of(event));
    }
  }
  return table;
}

}  // namespace

EventList::EventList(std::shared_ptr<const detail::EventTree> tree) : tree_(std::move(tree)) {}

const std::vector<Event>& EventList::events() const {
  return tree_->events;
}

const std::vector<std::string>& EventList::warnings() const {
  return tree_->footer.warnings;
}

std::string EventList::table(const TableOptions& options) const {
  return detail::render_text(table_of(*tree_, options.top_level_events_only), options);
}

std::string EventList::to_html(const TableOptions& options) const {
  return detail::render_html(table_of(*tree_, options.top_level_events_only), options);
}

}  // namespace stepscope
