#include <stepscope/profile.h>

#include <utility>

#include "profile/event_tree.h"
#include "profile/profile_data.h"
#include "profile/table.h"

namespace stepscope {

Profile::Profile(std::shared_ptr<const detail::ProfileData> data) : data_(std::move(data)) {}

KeyAverages Profile::key_averages(const GroupingOptions& grouping) const {
  return KeyAverages(std::make_shared<detail::Table>(detail::group_rows(*data_, grouping)));
}

EventList Profile::events(const EventOptions& options) const {
  return EventList(detail::build_event_tree(*data_, options));
}

std::int64_t Profile::recorded_steps() const {
  return data_->recorded_steps;
}

const std::string& Profile::engine() const {
  return data_->run.engine;
}

const Losses& Profile::losses() const {
  return data_->losses;
}

std::vector<std::string> Profile::warnings() const {
  return detail::warnings_of(*data_);
}

double Profile::estimated_cost() const {
  return detail::to_microseconds(data_->cost_ns);
}

}  // namespace stepscope
