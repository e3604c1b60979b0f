#include "analysis/run_sample.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analysis/row_tally.h"

namespace stepscope::detail {
namespace {

Statistics step_statistics(const ProfileData& data) {
  Statistics steps;
  for (const StatisticsEntry& entry : data.entries) {
    if (entry.key->kind == RangeKind::step) {
      steps.merge(entry.statistics);
    }
  }
  return steps;
}

/// A histogram has no order, so its slowest steps stand in for the first.
Sample sample_from_histogram(const Statistics& steps, std::int64_t dropped) {
  auto left = static_cast<std::uint64_t>(dropped);
  auto total_ns = static_cast<double>(steps.total_ns);
  double sum = 0;
  double squares = 0;
  const auto buckets = steps.histogram.buckets();
  for (const auto& [bucket, count] : std::views::reverse(buckets)) {
    const double middle = Histogram::middle_of(bucket);
    const std::uint64_t taken = std::min(left, count);
    left -= taken;
    total_ns -= static_cast<double>(taken) * middle;
    sum += static_cast<double>(count - taken) * middle / 1000;
    squares += static_cast<double>(count - taken) * std::pow(middle / 1000, 2);
  }
  if (dropped > 0) {
    total_ns += Histogram::middle_of(buckets.back().first) - static_cast<double>(steps.max_ns);
  }
  Sample sample = sample_of(static_cast<double>(steps.count - dropped), sum, squares);
  // The sum is exact unless a bucket's middle has stood in for a value.
  sample.mean = dropped <= 1 ? total_ns / 1000 / sample.count : sample.mean;
  // Steps that share a bucket still differ: add the variance of a uniform spread over one.
  sample.variance += std::pow(sample.mean / 48, 2) / 12;
  return sample;
}

/// Of the rank whose steps are slowest.
Statistics slowest_steps(const Profile& profile) {
  std::vector<Statistics> ranks;
  for (const Profile& rank : profile.ranks()) {
    ranks.push_back(step_statistics(rank.data()));
  }
  return std::ranges::max(ranks, {}, [](const Statistics& steps) {
    return steps.total_ns / std::max<std::int64_t>(steps.count, 1);
  });
}

RunSample sample_from_totals(const Profile& profile, std::int64_t warmup_steps) {
  const ProfileData& data = profile.data();
  RunSample sample{.step_time = sample_from_histogram(slowest_steps(profile), warmup_steps),
                   .warmup_steps = warmup_steps,
                   .is_from_totals = true};
  const auto count = static_cast<double>(step_statistics(data).count);
  for (const StatisticsEntry& entry : data.entries) {
    if (is_in_tables(*entry.key, data.run, false) && entry.key->name != kMemoryName) {
      RowSample& row = sample.rows[{entry.key->name, is_on_device(entry.key->kind)}];
      row.count += static_cast<double>(entry.statistics.count) / count;
      row.cpu_time.mean += to_microseconds(entry.statistics.self_ns) / count;
      row.device_time.mean += to_microseconds(entry.device_ns.self) / count;
    }
  }
  return sample;
}

}  // namespace

RunSteps::RunSteps(const Profile& profile) : profile_(profile) {
  // By number and, where runs were joined, by how often that number has come up.
  std::map<std::pair<std::int64_t, std::int64_t>, double> slowest;
  for (const Profile& part : profile.ranks()) {
    Rank& rank = ranks_.emplace_back(Rank{part, build_call_tree(part.data()), {}});
    rank.steps = find_steps(part.data(), rank.tree);
    if (ends_in_stub(part.data(), rank.tree, rank.steps)) {
      rank.steps.pop_back();
      has_stub_ = true;
    }
    std::map<std::int64_t, std::int64_t> repeats;
    for (const Step& step : rank.steps) {
      const std::int64_t number = step.number.value_or(-1);
      double& time_us = slowest[{repeats[number]++, number}];
      time_us = std::max(time_us, to_microseconds(step.window.length() - step.aside_ns));
    }
  }
  const auto ranks = std::ssize(ranks_);
  if (has_stub_ ||
      std::ssize(slowest) >= std::min(kFewestSamples + 1, profile.recorded_steps() / ranks)) {
    std::ranges::copy(std::views::values(slowest), std::back_inserter(times_us_));
    starts_at_step_zero_ = !slowest.empty() && slowest.begin()->first.second == 0;
  }
}

std::int64_t RunSteps::count() const {
  return times_us_.empty() ? slowest_steps(profile_).count : std::ssize(times_us_);
}

std::int64_t RunSteps::apparent_warmup() const {
  if (times_us_.empty()) {
    const Statistics steps = slowest_steps(profile_);
    return steps.count > 0 && static_cast<double>(steps.max_ns) > 1.5 * steps.percentile_ns(50) ? 1
                                                                                                : 0;
  }
  std::vector<double> values = times_us_;
  const double median = median_of(values);
  for (double& value : values) {
    value = std::abs(value - median);
  }
  // Three standard deviations, were the noise normal.
  const double slow_us = median + std::max(4.45 * median_of(values), 0.05 * median);
  const auto first_usual =
      std::find_if(times_us_.begin() + (starts_at_step_zero_ ? 1 : 0), times_us_.end(),
                   [&](double time_us) { return time_us <= slow_us; });
  return first_usual - times_us_.begin();
}

RunSample RunSteps::sample(std::int64_t warmup_steps) const {
  if (times_us_.empty()) {
    return sample_from_totals(profile_, warmup_steps);
  }
  const auto skipped = static_cast<std::size_t>(warmup_steps);
  RowTally tally;
  for (const Rank& rank : ranks_) {
    tally.add_steps(rank.profile.data(), rank.tree, rank.steps, skipped);
  }
  return {.step_time = sample_of(std::span(times_us_).subspan(skipped)),
          .warmup_steps = warmup_steps,
          .rows = tally.rows(),
          .omits_stub = has_stub_};
}

}  // namespace stepscope::detail
