#include <stepscope/profile.h>

#include <algorithm>
#include <stdexcept>

#include "profile/profile_data.h"

namespace stepscope {
namespace {

void add(Losses& sum, const Losses& more) {
  for (const auto count :
       {&Losses::unkeyed_calls, &Losses::cut_ranges, &Losses::dropped_events,
        &Losses::evicted_events, &Losses::unwritten_traces, &Losses::deleted_traces}) {
    sum.*count += more.*count;
  }
}

void append(detail::ProfileData& sum, const detail::ProfileData& later) {
  sum.steps += later.steps;
  sum.recorded_steps += later.recorded_steps;
  sum.omits_earlier_cycles = sum.omits_earlier_cycles || later.omits_earlier_cycles;
  sum.observed_ranges += later.observed_ranges;
  sum.cost_ns += later.cost_ns;
  add(sum.losses, later.losses);
  for (const std::string& notice : later.notices) {
    if (std::ranges::find(sum.notices, notice) == sum.notices.end()) {
      sum.notices.push_back(notice);
    }
  }
  sum.entries.insert(sum.entries.end(), later.entries.begin(), later.entries.end());
  sum.segments.insert(sum.segments.end(), later.segments.begin(), later.segments.end());
  sum.metadata = later.metadata;
}

}  // namespace

Profile combine(const std::vector<Profile>& profiles) {
  if (profiles.empty()) {
    throw std::invalid_argument("stepscope: combine() was given no profiles; pass one or more");
  }
  if (profiles.size() == 1) {
    return profiles.front();
  }
  auto sum = std::make_shared<detail::ProfileData>(profiles.front().data());
  std::for_each(profiles.begin() + 1, profiles.end(),
                [&](const Profile& later) { append(*sum, later.data()); });
  sum->key_storage = std::make_shared<std::vector<Profile>>(profiles);
  return Profile(std::move(sum));
}

}  // namespace stepscope
