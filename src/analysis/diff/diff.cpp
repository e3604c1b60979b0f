#include <stepscope/diff.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "analysis/diff/function_changes.h"
#include "analysis/diff/run_sample.h"
#include "base/text.h"
#include "model/host_times.h"

namespace stepscope {
namespace detail {
namespace {

constexpr double kConfidence = 0.95;
/// A row's time must change by this share of a step to be worth a look.
constexpr double kNotableShare = 0.01;

void check(bool holds, const std::string& fault) {
  if (!holds) {
    throw std::invalid_argument("stepscope: " + fault);
  }
}

void check_options(const DiffOptions& options, std::size_t runs) {
  const std::string for_each = "one for each of the " + std::to_string(runs) + " runs";
  check(runs > 1, "diff was given nothing to compare with the base");
  check(options.warmup_steps.value_or(0) >= 0, "the number of warm-up steps must be 0 or more");
  check(options.names.empty() || options.names.size() == runs, "give no names, or " + for_each);
  check(options.prices_per_hour.size() <= 1 || options.prices_per_hour.size() == runs,
        "give one price per hour, or " + for_each);
  check(std::ranges::all_of(options.prices_per_hour,
                            [](double price) { return std::isfinite(price) && price >= 0; }),
        "a price per hour must be a number, 0 or more");
}

bool has_enough_steps(const RunSample& run) {
  return run.step_time.count >= kFewestSamples;
}

/// Rounding in a mean is no change.
double change(double later, double earlier) {
  return std::abs(later - earlier) > 1e-9 * std::max(later, earlier) ? later - earlier : 0;
}

std::vector<DiffRow> compare_rows(const RunSample& base, const RunSample& other,
                                  bool step_changed) {
  std::set<RowId> ids;
  for (const RunSample* run : {&base, &other}) {
    std::ranges::copy(std::views::keys(run->rows), std::inserter(ids, ids.end()));
  }
  const auto row_in = [](const RunSample& run, const RowId& id) {
    const Sample absent = sample_of(run.step_time.count, 0, 0);
    return run.rows.contains(id) ? run.rows.at(id)
                                 : RowSample{.cpu_time = absent, .device_time = absent};
  };
  const auto stands_out = [&](const Sample& later, const Sample& earlier) {
    if (std::abs(later.mean - earlier.mean) < kNotableShare * base.step_time.mean ||
        !has_enough_steps(base) || !has_enough_steps(other)) {
      return false;
    }
    // Every row is tested, so each is held to a stricter level.
    return base.is_from_totals || other.is_from_totals
               ? step_changed
               : difference_of(later, earlier).p_value() <
                     (1 - kConfidence) / static_cast<double>(ids.size());
  };

  std::vector<DiffRow> rows;
  for (const RowId& id : ids) {
    const RowSample before = row_in(base, id);
    const RowSample after = row_in(other, id);
    DiffRow row{.key = id.first,
                .on_device = id.second,
                .count_change = change(after.count, before.count),
                .self_cpu_time_change = change(after.cpu_time.mean, before.cpu_time.mean),
                .self_device_time_change = change(after.device_time.mean, before.device_time.mean)};
    row.significant = row.count_change != 0 || stands_out(after.cpu_time, before.cpu_time) ||
                      stands_out(after.device_time, before.device_time);
    if (row.count_change != 0 || row.self_cpu_time_change != 0 ||
        row.self_device_time_change != 0) {
      rows.push_back(std::move(row));
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const DiffRow& row) {
    return std::max(std::abs(row.self_cpu_time_change), std::abs(row.self_device_time_change));
  });
  return rows;
}

Comparison compare(const RunSample& base, const RunSample& other, const std::string& name) {
  const double base_us = base.step_time.mean;
  Comparison comparison{.name = name,
                        .step_change = change(other.step_time.mean, base_us) / base_us};
  if (has_enough_steps(base) && has_enough_steps(other)) {
    const double margin =
        difference_of(other.step_time, base.step_time).margin(kConfidence) / base_us;
    comparison.step_change_low = comparison.step_change - margin;
    comparison.step_change_high = comparison.step_change + margin;
    comparison.significant = std::abs(comparison.step_change) > margin;
  }
  comparison.rows = compare_rows(base, other, comparison.significant);
  return comparison;
}

/// The same number is left out of every run, or work done only at the start would differ.
std::vector<RunSample> sample_runs(const std::vector<Profile>& profiles,
                                   const std::vector<std::string>& names,
                                   std::optional<std::int64_t> asked_warmup) {
  const std::vector<RunSteps> runs(profiles.begin(), profiles.end());
  std::int64_t warmup = 0;
  for (const RunSteps& run : runs) {
    warmup = std::max(warmup, run.apparent_warmup());
  }
  std::vector<RunSample> samples;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const std::int64_t count = runs[index].count();
    const std::int64_t skipped = asked_warmup.value_or(std::min(warmup, count / 2));
    check(count > skipped, printable(names[index]) + " has " + counted(count, "step") +
                               (skipped > 0 ? ", none of them after the warm-up" : " to compare"));
    samples.push_back(runs[index].sample(skipped));
    check(samples.back().step_time.mean > 0,
          printable(names[index]) + " has steps that take no time");
  }
  return samples;
}

void add_run(Diff& result, const std::string& name, const Profile& profile,
             const RunSample& sample) {
  result.runs.push_back({.name = name,
                         .steps = std::llround(sample.step_time.count),
                         .warmup_steps = sample.warmup_steps,
                         .mean_step_us = sample.step_time.mean,
                         .deviation_us = std::sqrt(sample.step_time.variance),
                         .median_step_us = sample.median_us,
                         .status = profile.run_status()});
  std::vector<std::string> warnings = profile.warnings();
  std::vector<std::string> unfit = profile.data().unfit;
  if (!has_enough_steps(sample)) {
    warnings.push_back(
        "too few steps to tell a change from noise: " + std::to_string(result.runs.back().steps) +
        " after warm-up, where " + std::to_string(kFewestSamples) + " are needed" +
        (profile.recorded_steps() == 0 ? "; torch marks steps only under a schedule" : ""));
    unfit.push_back(warnings.back());
  }
  if (sample.omits_stub) {
    warnings.emplace_back(
        "the last step is left out: it is nearly empty, as when a loop ends after step()");
  }
  if (!sample.knows_first_steps) {
    warnings.emplace_back(
        "only totals are known, so the slowest steps stand in for the warm-up, rows include it, "
        "and drift is not allowed for");
  }
  for (const std::string& warning : warnings) {
    result.warnings.push_back((name + ": ").append(warning));
  }
  for (const std::string& reason : unfit) {
    result.unfit.push_back((name + ": ").append(reason));
  }
}

/// Says it once if it is true of all runs.
void join_host_time_warnings(Diff& result) {
  const auto is_one = [](const std::string& line) { return line.ends_with(kHostTimesWarning); };
  if (std::ranges::count_if(result.warnings, is_one) == std::ssize(result.runs)) {
    std::erase_if(result.warnings, is_one);
    result.warnings.emplace(result.warnings.begin(), kHostTimesWarning);
  }
}

/// Device work that a run did not record has not gone away.
void forget_device_rows(RunSample& sample) {
  std::erase_if(sample.rows, [](const auto& row) { return row.first.second; });
  for (RowSample& row : std::views::values(sample.rows)) {
    row.device_time = sample_of(row.device_time.count, 0, 0);
  }
}

/// A step takes as long as the slowest rank's, and that may be one whose files are missing.
void check_ranks(Diff& result, const std::vector<Profile>& profiles) {
  const auto ranks_in = [](const Profile& run) { return std::ssize(run.ranks()); };
  for (std::size_t index = 0; index < profiles.size(); ++index) {
    const Profile& run = profiles[index];
    const std::int64_t world_size = run.data().run.world_size;
    if (world_size > 0 && std::ranges::any_of(profiles, [&](const Profile& other) {
          return other.data().run.world_size == world_size && ranks_in(other) > ranks_in(run);
        })) {
      result.unfit.push_back(result.runs[index].name + ": it has only " +
                             std::to_string(ranks_in(run)) + " of its " +
                             counted(world_size, "rank"));
    }
  }
}

/// A few slow steps move the mean a little on any shared machine, and that is only noise. A typical
/// step that is slower, or a mean that is far higher, must not pass for being uneven as well.
bool seems_slower(const DiffRun& run, const DiffRun& base, double gate) {
  const auto exceeds = [&](double DiffRun::* time, double least) {
    return run.*time > (1 + std::max(gate, least)) * base.*time;
  };
  return (exceeds(&DiffRun::mean_step_us, 0.05) && exceeds(&DiffRun::median_step_us, 0.05)) ||
         exceeds(&DiffRun::mean_step_us, 0.5);
}

std::vector<std::string> ranked(std::vector<DiffRun> runs, auto figure) {
  std::ranges::stable_sort(runs, {}, figure);
  std::vector<std::string> names;
  std::ranges::transform(runs, std::back_inserter(names), &DiffRun::name);
  return names;
}

}  // namespace
}  // namespace detail

bool Diff::slower_by_more_than(double fraction) const {
  detail::check(fraction >= 0, "the gate must be a fraction of 0 or more, such as 0.05");
  const std::string refusal = "the gate cannot judge ";
  detail::check(unfit.empty(), refusal + printable(unfit.empty() ? "" : unfit.front()));
  if (std::ranges::any_of(comparisons, [&](const Comparison& comparison) {
        return comparison.significant && comparison.step_change > fraction;
      })) {
    return true;
  }
  for (std::size_t index = 0; index < comparisons.size(); ++index) {
    const Comparison& comparison = comparisons[index];
    detail::check(!detail::seems_slower(runs.at(index + 1), runs.front(), fraction),
                  refusal + printable(comparison.name) + ": it seems " +
                      detail::format_percent(comparison.step_change, 1) +
                      " slower, but the step times vary too much to be sure; record more steps");
  }
  return false;
}

Diff diff(const Profile& base, const std::vector<Profile>& others, const DiffOptions& options) {
  std::vector<Profile> profiles{base};
  profiles.insert(profiles.end(), others.begin(), others.end());
  detail::check_options(options, profiles.size());
  std::vector<std::string> names = options.names;
  while (names.size() < profiles.size()) {
    names.push_back(names.empty() ? "base" : "run " + std::to_string(names.size()));
  }
  auto samples = detail::sample_runs(profiles, names, options.warmup_steps);
  if (std::ranges::any_of(profiles, detail::has_only_host_times, &Profile::data)) {
    std::ranges::for_each(samples, detail::forget_device_rows);
  }

  Diff result;
  const std::vector<double>& prices = options.prices_per_hour;
  for (std::size_t index = 0; index < profiles.size(); ++index) {
    detail::add_run(result, names[index], profiles[index], samples[index]);
    if (!prices.empty()) {
      // A million steps take as many seconds as one takes microseconds.
      DiffRun& run = result.runs.back();
      run.cost_per_million_steps = run.mean_step_us / 3600 * prices[index % prices.size()];
    }
    if (index > 0) {
      result.comparisons.push_back(detail::compare(samples.front(), samples[index], names[index]));
      result.comparisons.back().functions = detail::compare_functions(
          base, profiles[index], detail::kNotableShare * samples.front().step_time.mean);
    }
  }
  detail::join_host_time_warnings(result);
  detail::check_ranks(result, profiles);
  result.ranking = detail::ranked(result.runs, &DiffRun::mean_step_us);
  if (!prices.empty()) {
    result.cost_ranking = detail::ranked(result.runs, &DiffRun::cost_per_million_steps);
  }
  return result;
}

}  // namespace stepscope
