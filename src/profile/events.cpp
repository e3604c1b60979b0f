#include <stepscope/events.h>

#include <utility>

#include "profile/event_tree.h"
#include "profile/table.h"

namespace stepscope {
namespace {

KeyAverage row_of(const Event& event) {
  const double time = event.cpu_time_total;
  return {.key = event.name,
          .count = 1,
          .is_user_annotation = event.is_user_annotation,
          .input_shapes = event.input_shapes,
          .cpu_time_total = time,
          .self_cpu_time_total = event.self_cpu_time_total,
          .cpu_time = time,
          .min = time,
          .max = time,
          .p50 = time,
          .p95 = time,
          .p99 = time};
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
  detail::Table table{.grouping = {.group_by_input_shape = tree_->has_shapes},
                      .one_row_an_event = true,
                      .footer = tree_->footer};
  std::vector<KeyAverage>& rows = options.top_level_events_only ? table.top_level_rows : table.rows;
  for (std::size_t index = 0; index < size(); ++index) {
    const Event& event = tree_->events[index];
    table.self_cpu_time_total += event.self_cpu_time_total;
    if (!options.top_level_events_only || tree_->top_level[index]) {
      rows.push_back(row_of(event));
    }
  }
  return detail::render_text(table, options);
}

}  // namespace stepscope
