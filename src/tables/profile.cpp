#include <stepscope/profile.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "model/profile_data.h"
#include "tables/event_tree.h"
#include "tables/table.h"

namespace stepscope {

KeyAverages Profile::key_averages(const GroupingOptions& grouping) const {
  return KeyAverages(std::make_shared<detail::Table>(detail::group_rows(*data_, grouping)));
}

EventList Profile::events(const EventOptions& options) const {
  detail::require_one_rank(*data_, "list single events");
  return EventList(detail::build_event_tree(*data_, options));
}

std::int64_t Profile::recorded_steps() const {
  return data_->recorded_steps;
}

std::int64_t Profile::rank() const {
  return data_->run.rank;
}

std::vector<Profile> Profile::ranks() const {
  return data_->ranks.empty() ? std::vector{*this} : data_->ranks;
}

const std::string& Profile::engine() const {
  return data_->run.engine;
}

const Losses& Profile::losses() const {
  return data_->losses;
}

const RunStatus& Profile::run_status() const {
  return data_->status;
}

std::vector<std::string> Profile::warnings() const {
  return detail::warnings_of(*data_);
}

std::optional<double> Profile::estimated_cost() const {
  return detail::cost_of(*data_);
}

std::optional<double> Profile::measured_overhead() const {
  return detail::measured_overhead(*data_);
}

StepHistory Profile::step_history() const {
  return data_->step_log.history();
}

Profile combine(const std::vector<Profile>& profiles) {
  if (profiles.empty()) {
    throw std::invalid_argument("stepscope: combine() was given no profiles; pass one or more");
  }
  if (profiles.size() == 1) {
    return profiles.front();
  }
  for (const Profile& profile : profiles) {
    detail::require_one_rank(profile.data(), "be combined");
  }
  auto sum = std::make_shared<detail::ProfileData>(profiles.front().data());
  std::for_each(profiles.begin() + 1, profiles.end(),
                [&](const Profile& later) { append(*sum, later.data()); });
  sort_device_work(sum->device);
  sum->key_storage = std::make_shared<std::vector<Profile>>(profiles);
  return Profile(std::move(sum));
}

}  // namespace stepscope
