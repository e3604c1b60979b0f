#include <stepscope/profile.h>

#include <cmath>
#include <stdexcept>
#include <utility>

#include "profile/event_tree.h"
#include "profile/profile_data.h"
#include "profile/table.h"
#include "profile/text.h"

namespace stepscope {

void detail::require_one_rank(const ProfileData& data, const char* action) {
  if (!data.ranks.empty()) {
    throw std::invalid_argument("stepscope: a profile of " + std::to_string(data.ranks.size()) +
                                " ranks cannot " + action + "; take one from ranks()");
  }
}

void detail::check_peak(const Peak& peak) {
  for (const double rate : {peak.flops_per_second, peak.bytes_per_second}) {
    if (!std::isfinite(rate) || (rate < 1 && rate != 0)) {
      throw std::invalid_argument("stepscope: a peak rate is " + format_number(rate) +
                                  "; give it per second, as in 1e12, or 0 for unknown");
    }
  }
}

std::optional<double> detail::measured_overhead(const ProfileData& data) {
  const std::int64_t steps_ns = data.step_log.statistics.total_ns;
  if (data.run.overhead_budget == 0 || steps_ns == 0) {
    return std::nullopt;
  }
  return static_cast<double>(data.cost_ns) / static_cast<double>(steps_ns);
}

const char* detail::why_no_events(const RunInfo& run) {
  return run.source == Source::capture
             ? "max_event_bytes is 0; raise it to keep events"
             : "only a summary was read; load the run's traces, or its folder";
}

Profile::Profile(std::shared_ptr<const detail::ProfileData> data) : data_(std::move(data)) {}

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

}  // namespace stepscope
