#include "analysis/diff/run_sample.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analysis/diff/row_tally.h"
#include "analysis/steps/step_weights.h"
#include "run_folder/trace_thinning.h"

namespace stepscope::detail {
namespace {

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

double mean_step_ns(const Profile& rank) {
  const Statistics steps = step_statistics(rank.data());
  return static_cast<double>(steps.total_ns) /
         static_cast<double>(std::max<std::int64_t>(steps.count, 1));
}

/// Of the rank whose steps are slowest.
Statistics slowest_steps(const Profile& profile) {
  return step_statistics(std::ranges::max(profile.ranks(), {}, mean_step_ns).data());
}

double time_us_of(const Step& step) {
  StepTime time = step.time;
  time.whole_ns = step.window.length();
  return to_microseconds(time.own_ns());
}

/// The time of the run's first `count` steps. Past those that have events, the log's spans tell.
double first_steps_us(const ProfileData& data, std::span<const Step> traced, std::int64_t count) {
  const std::vector<StepLog::Span>& spans = data.step_log.spans;
  double total_us = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    if (index < std::ssize(traced)) {
      total_us += time_us_of(traced[static_cast<std::size_t>(index)]);
    } else if (!spans.empty()) {
      const std::int64_t place = index * std::ssize(spans) / std::max(data.recorded_steps, count);
      const StepLog::Span& span = spans[static_cast<std::size_t>(place)];
      total_us += to_microseconds(span.total_ns) / static_cast<double>(span.steps);
    }
  }
  return total_us;
}

/// Those before thinning set in.
std::span<const Step> early_steps(const std::vector<Step>& steps) {
  return std::span(steps).first(std::min<std::size_t>(steps.size(), TraceThinner::kEarlySteps));
}

RunSample sample_from_totals(const Profile& profile, std::int64_t warmup_steps) {
  const ProfileData& data = profile.data();
  const Statistics steps = slowest_steps(profile);
  RunSample sample{.step_time = sample_from_histogram(steps, warmup_steps),
                   .warmup_steps = warmup_steps,
                   .median_us = steps.percentile_ns(50) / 1000,
                   .is_from_totals = true,
                   .knows_first_steps = false};
  const auto count = static_cast<double>(step_statistics(data).count);
  for (const StatisticsEntry& entry : data.entries) {
    if (is_in_tables(*entry.key, data.run) && entry.key->name != kMemoryName) {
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
    Rank& rank =
        ranks_.emplace_back(Rank{part, build_call_tree(part.data(), WithResources::yes), {}});
    rank.steps = find_steps(part.data(), rank.tree);
    if (ends_in_stub(rank.steps)) {
      rank.steps.pop_back();
      has_stub_ = true;
    }
    std::map<std::int64_t, std::int64_t> repeats;
    for (const Step& step : rank.steps) {
      const std::int64_t number = step.number.value_or(-1);
      double& time_us = slowest[{repeats[number]++, number}];
      time_us = std::max(time_us, time_us_of(step));
    }
  }
  const auto ranks = std::ssize(ranks_);
  if (has_stub_ ||
      std::ssize(slowest) >= std::min(kFewestSamples + 1, profile.recorded_steps() / ranks)) {
    std::ranges::copy(std::views::values(slowest), std::back_inserter(times_us_));
    starts_at_step_zero_ = !slowest.empty() && slowest.begin()->first.second == 0;
    is_thinned_ = profile.data().is_thinned && profile.data().run.source == Source::summary;
  }
}

std::int64_t RunSteps::count() const {
  return times_us_.empty() || is_thinned_ ? slowest_steps(profile_).count : std::ssize(times_us_);
}

std::int64_t RunSteps::apparent_warmup() const {
  if (times_us_.empty()) {
    const Statistics steps = slowest_steps(profile_);
    return steps.count > 0 && static_cast<double>(steps.max_ns) > 1.5 * steps.percentile_ns(50) ? 1
                                                                                                : 0;
  }
  // The later of thinned steps are not in a row, and many are there for being slow.
  const auto times_us = std::span(times_us_).first(
      is_thinned_ ? std::min<std::size_t>(times_us_.size(), TraceThinner::kEarlySteps)
                  : times_us_.size());
  std::vector<double> values(times_us.begin(), times_us.end());
  const double median = median_of(values);
  for (double& value : values) {
    value = std::abs(value - median);
  }
  // Three standard deviations, were the noise normal.
  const double slow_us = median + std::max(4.45 * median_of(values), 0.05 * median);
  const auto first_usual =
      std::find_if(times_us.begin() + (starts_at_step_zero_ ? 1 : 0), times_us.end(),
                   [&](double time_us) { return time_us <= slow_us; });
  return first_usual - times_us.begin();
}

RunSample RunSteps::sample(std::int64_t warmup_steps) const {
  RunSample sample = sample_of_recorded(warmup_steps);
  // Under `stepscope run`, the recorded steps are mostly the first ones, and observing slows them.
  const auto mean_us = [](const Rank& rank) { return rank.profile.step_history().mean; };
  const ProfileData& data = std::ranges::max_element(ranks_, {}, mean_us)->profile.data();
  if (data.unbudgeted.count > 0 && has_faster_steps(data)) {
    const StepHistory all = data.step_log.history();
    std::vector<double> means_us;
    for (const StepSpan& span : all.spans) {
      if (span.first_step >= warmup_steps) {
        means_us.push_back(span.mean);
      }
    }
    sample.step_time = sample_of(means_us);
    sample.median_us = all.p50;
  }
  return sample;
}

RunSample RunSteps::sample_of_recorded(std::int64_t warmup_steps) const {
  if (times_us_.empty()) {
    return sample_from_totals(profile_, warmup_steps);
  }
  if (is_thinned_) {
    return sample_of_thinned(warmup_steps);
  }
  const auto skipped = static_cast<std::size_t>(warmup_steps);
  RowTally tally;
  for (const Rank& rank : ranks_) {
    tally.add_steps(rank.profile.data(), rank.tree, rank.steps, skipped);
  }
  std::vector<double> times_us(times_us_.begin() + warmup_steps, times_us_.end());
  return {.step_time = sample_of(times_us),
          .warmup_steps = warmup_steps,
          .rows = tally.rows(),
          .median_us = median_of(times_us),
          .omits_stub = has_stub_};
}

RunSample RunSteps::sample_of_thinned(std::int64_t warmup_steps) const {
  RunSample sample = sample_from_totals(profile_, warmup_steps);
  sample.knows_first_steps = true;
  const Rank& slowest = *std::ranges::max_element(
      ranks_, {}, [](const Rank& rank) { return mean_step_ns(rank.profile); });
  const ProfileData& data = slowest.profile.data();
  const std::span<const Step> early = early_steps(slowest.steps);
  Sample& time = sample.step_time;
  time.mean = (to_microseconds(step_statistics(data).total_ns) -
               first_steps_us(data, early, warmup_steps)) /
              time.count;
  // The early steps are in a row, so they show how far each step resembles the one before.
  std::vector<double> steady_us;
  std::ranges::transform(early | std::views::drop(warmup_steps), std::back_inserter(steady_us),
                         time_us_of);
  if (const Sample steady = sample_of(steady_us); steady.count > 0) {
    time.effective_count = time.count * steady.effective_count / steady.count;
  }

  RowTally warmup;
  double left_out = 0;
  for (const Rank& rank : ranks_) {
    const auto first = early_steps(rank.steps) | std::views::take(warmup_steps);
    warmup.add_steps(rank.profile.data(), rank.tree, {first.begin(), first.end()}, 0);
    left_out += static_cast<double>(first.size());
  }
  const std::map<RowId, RowSample> warmup_rows = warmup.rows();
  const auto all = static_cast<double>(step_statistics(profile_.data()).count);
  for (auto& [id, row] : sample.rows) {
    const RowSample first = warmup_rows.contains(id) ? warmup_rows.at(id) : RowSample();
    const auto leave_out = [&](double& mean, double first_mean) {
      mean = std::max((mean * all) - (first_mean * left_out), 0.0) / std::max(all - left_out, 1.0);
    };
    leave_out(row.count, first.count);
    leave_out(row.cpu_time.mean, first.cpu_time.mean);
    leave_out(row.device_time.mean, first.device_time.mean);
  }
  // What only the warm-up ran is left with a rounding error.
  std::erase_if(sample.rows, [&](const auto& entry) { return entry.second.count * all < 0.5; });
  return sample;
}

}  // namespace stepscope::detail
