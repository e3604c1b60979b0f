#include "analysis/ranks/stragglers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <span>
#include <tuple>

#include "analysis/significance.h"
#include "model/profile_data.h"

namespace stepscope::detail {
namespace {

/// The chance of naming a straggler in a job that has none.
constexpr double kStragglerLevel = 0.01;

/// Ranks leave a collective together, so the less time one spends in it, the later it came.
struct Lateness {
  double waited_us = 0;
  double held_up_us = 0;  ///< Counted only when it came last, or nearly.
  std::map<std::int64_t, double> behind_by_period{};
  std::int64_t single_calls = 0;
  std::int64_t late_calls = 0;
};

struct Attendance {
  std::size_t rank;
  const CollectiveLog::Period* period;

  [[nodiscard]] double us_a_step() const {
    return to_microseconds(period->time_ns) / static_cast<double>(period->steps);
  }
};

void count_late_calls(std::span<const Attendance> members, std::vector<Lateness>& ranks) {
  const auto calls_kept = [](const Attendance& member) { return member.period->call_ns.size(); };
  const std::size_t calls = calls_kept(std::ranges::min(members, {}, calls_kept));
  std::vector<double> times(members.size());
  for (std::size_t call = 0; call < calls; ++call) {
    const auto time_of = [&](const Attendance& member) {
      return to_microseconds(member.period->call_ns[call]);
    };
    std::ranges::transform(members, times.begin(), time_of);
    const double median = median_of(times);
    for (const Attendance& member : members) {
      ++ranks[member.rank].single_calls;
      ranks[member.rank].late_calls += time_of(member) < median ? 1 : 0;
    }
  }
}

void add_period(std::int64_t index, std::span<const Attendance> members,
                std::vector<Lateness>& ranks) {
  double sum_us = 0;
  double least_us = HUGE_VAL;
  for (const Attendance& member : members) {
    sum_us += member.us_a_step();
    least_us = std::min(least_us, member.us_a_step());
  }
  for (const Attendance& member : members) {
    const double own_us = member.us_a_step();
    const double behind_us = ((sum_us - own_us) / static_cast<double>(members.size() - 1)) - own_us;
    const auto steps = static_cast<double>(member.period->steps);
    Lateness& rank = ranks[member.rank];
    rank.waited_us += steps * (own_us - least_us);
    rank.held_up_us += own_us - least_us < behind_us / 2 ? steps * behind_us : 0;
    rank.behind_by_period[index] += behind_us;
  }
  count_late_calls(members, ranks);
}

/// Ranks are compared where they made as many calls in the same process group and steps.
std::vector<Lateness> compare(const std::vector<RankTimes>& ranks,
                              const std::vector<bool>& left_out) {
  std::map<std::tuple<std::string_view, std::int64_t, std::int64_t>, std::vector<Attendance>>
      meetings;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const auto& [group, periods] : ranks[rank].collectives.process_groups) {
      if (left_out[rank] || group == CollectiveLog::kPointToPoint) {
        continue;
      }
      for (const auto& [index, period] : periods) {
        meetings[{group, index, period.calls / period.steps}].push_back({rank, &period});
      }
    }
  }
  std::vector<Lateness> lateness(ranks.size());
  for (const auto& [meeting, members] : meetings) {
    if (members.size() > 1) {
      add_period(std::get<1>(meeting), members, lateness);
    }
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    lateness[rank].waited_us /= std::max(ranks[rank].steps, 1.0);
    lateness[rank].held_up_us /= std::max(ranks[rank].steps, 1.0);
  }
  return lateness;
}

/// The time of a step that a rank spends outside collectives.
double busy_us(const RankTimes& rank) {
  double waiting_us = 0;
  for (const CollectiveLog::Periods& periods :
       std::views::values(rank.collectives.process_groups)) {
    for (const CollectiveLog::Period& period : std::views::values(periods)) {
      waiting_us += to_microseconds(period.time_ns);
    }
  }
  return rank.step_us - (waiting_us / std::max(rank.steps, 1.0));
}

/// A rank also waits little if it is in another group than the slow one, which gloo's ranges do not
/// say, or if the slow one has held it up elsewhere. It is then much less busy than the slow one.
std::vector<bool> find_bystanders(const std::vector<RankTimes>& ranks,
                                  const std::vector<Lateness>& lateness) {
  const auto seems_late = [&](std::size_t rank) {
    return lateness[rank].held_up_us > kStragglerShare * ranks[rank].step_us;
  };
  double busiest_us = -HUGE_VAL;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    busiest_us = seems_late(rank) ? std::max(busiest_us, busy_us(ranks[rank])) : busiest_us;
  }
  std::vector<bool> bystanders(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    bystanders[rank] =
        seems_late(rank) && busiest_us - busy_us(ranks[rank]) > lateness[rank].held_up_us / 2;
  }
  return bystanders;
}

/// Steps are independent samples. With too few, the collectives themselves must do.
bool is_late_beyond_noise(const Lateness& lateness, double least_us, std::size_t ranks) {
  const auto periods = std::ssize(lateness.behind_by_period);
  if (periods < kFewestSamples) {
    return sign_test(lateness.late_calls, lateness.single_calls) < kStragglerLevel;
  }
  double sum = 0;
  double squares = 0;
  std::int64_t late_periods = 0;
  for (const double behind : std::views::values(lateness.behind_by_period)) {
    sum += behind;
    squares += behind * behind;
    late_periods += behind > least_us ? 1 : 0;
  }
  // One long stall of another rank hides the mean, but not the number of late steps.
  const double level = kStragglerLevel / static_cast<double>(ranks - 1);
  if (2 * late_periods > periods && sign_test(late_periods, periods) < level) {
    return true;
  }
  const Estimate mean = mean_of(sample_of(static_cast<double>(periods), sum, squares));
  return mean.value > 0 && mean.p_value() / 2 < level;
}

/// In step 0 ranks wait for each other to start, which can take longer than all the other steps.
void leave_out_first_step(RankTimes& rank) {
  if (rank.collectives.shift > 0 || rank.steps <= static_cast<double>(kFewestSamples)) {
    return;
  }
  bool had_it = false;
  for (CollectiveLog::Periods& periods : std::views::values(rank.collectives.process_groups)) {
    had_it = periods.erase(0) > 0 || had_it;
  }
  rank.steps -= had_it ? 1 : 0;
}

}  // namespace

void find_stragglers(std::vector<RankTimes> ranks, Analysis& analysis) {
  const auto shift_of = [](const RankTimes& rank) { return rank.collectives.shift; };
  const int shift = shift_of(*std::ranges::max_element(ranks, {}, shift_of));
  for (RankTimes& rank : ranks) {
    rank.collectives.coarsen_to(shift);
    leave_out_first_step(rank);
  }
  const std::vector<Lateness> among_all = compare(ranks, std::vector<bool>(ranks.size()));
  const std::vector<bool> bystanders = find_bystanders(ranks, among_all);
  // A bystander that mostly waits is a peer of the slow rank, and its waiting is the evidence.
  std::vector<bool> left_out(ranks.size());
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    left_out[index] = bystanders[index] && among_all[index].waited_us < among_all[index].held_up_us;
  }
  const std::vector<Lateness> lateness =
      std::ranges::count(left_out, true) > 0 ? compare(ranks, left_out) : among_all;

  bool has_compared = false;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (among_all[index].behind_by_period.empty()) {
      continue;
    }
    has_compared = true;
    RankAnalysis& rank = analysis.ranks[index];
    const double held_up_us = bystanders[index] ? 0 : lateness[index].held_up_us;
    rank.waited_us = among_all[index].waited_us;
    rank.held_up_others_us = held_up_us;
    if (held_up_us <= kStragglerShare * ranks[index].step_us) {
      continue;
    }
    if (is_late_beyond_noise(lateness[index], kStragglerShare * ranks[index].step_us,
                             ranks.size())) {
      analysis.stragglers.push_back(rank.rank);
    } else if (held_up_us > 2 * kStragglerShare * ranks[index].step_us) {
      analysis.notes.push_back(
          fmt::format("rank {} held the others up, but not in enough steps to tell that from noise",
                      rank.rank));
    }
  }
  if (!has_compared) {
    analysis.notes.emplace_back(
        analysis.collectives.empty()
            ? "there are no collectives, so ranks are not compared"
            : "no collective is on two ranks, so waiting and stragglers are unknown");
  }
}

}  // namespace stepscope::detail
