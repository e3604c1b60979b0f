#include "tables/lines.h"

#include <stepscope/profile.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "accounting/traced_stacks.h"
#include "base/text.h"
#include "model/profile_data.h"

namespace stepscope {
namespace detail {
namespace {

struct LineSum {
  using TimesByName = std::map<std::string_view, std::int64_t>;

  const Location* location = nullptr;
  SampledTime time;
  std::int64_t operators_ns = 0;
  TimesByName callees_ns;
  TimesByName phases_ns;

  [[nodiscard]] std::string majority_in(const TimesByName& times_ns) const {
    const auto found = std::ranges::find_if(
        times_ns, [&](const auto& each) { return 2 * each.second > time.total_ns(); });
    return found != times_ns.end() ? std::string(found->first) : "";
  }
};

std::vector<RangeTime> times_of_ranges(std::span<const SampleView> samples) {
  std::map<std::string_view, SampledTime> sums;
  for (const SampleView& sample : samples) {
    if (!sample.context->range.empty() && sample.context->range != kGcRange) {
      sums[sample.context->range] += sample.time;
    }
  }
  std::vector<RangeTime> ranges;
  ranges.reserve(sums.size());
  for (const auto& [name, time] : sums) {
    ranges.push_back({.name = std::string(name),
                      .running_us = to_microseconds(time.running_ns),
                      .waiting_us = to_microseconds(time.waiting_ns),
                      .samples = time.samples});
  }
  std::ranges::stable_sort(ranges, std::greater{}, [](const RangeTime& range) {
    return range.running_us + range.waiting_us;
  });
  return ranges;
}

double busy_us(std::span<const SampleView> samples) {
  std::int64_t time_ns = 0;
  for (const SampleView& sample : samples) {
    time_ns += sample.context->is_idle ? 0 : sample.time.total_ns();
  }
  return to_microseconds(time_ns);
}

const char* how_to_get_stacks(Source source) {
  if (source == Source::torch_trace) {
    return "give torch.profiler with_stack=True";
  }
  return source == Source::our_trace ? "samples are kept in a run's summary, so give its folder"
                                     : "profile with a sample_rate above 0, or with with_stack";
}

void note_missing_lines(Lines& lines, std::span<const SampleView> samples) {
  std::vector<std::string> files;
  for (const SampleView& sample : samples) {
    if (sample.facts.has_user_line() && sample.facts.line->location.line == 0) {
      const std::string& file = sample.facts.line->location.file;
      add_new(files, {file.substr(file.rfind('/') + 1)});
    }
  }
  if (!files.empty()) {
    lines.notes.push_back("Code in " + listed(files) +
                          " has no debug information, so its functions are named without lines; "
                          "compile it with -g to add them, as CMake's RelWithDebInfo does");
  }
}

}  // namespace

std::vector<SampleView> without_setup(std::vector<SampleView> samples) {
  const auto is_setup = [](const SampleView& each) { return each.context->when == When::setup; };
  if (!std::ranges::all_of(samples, is_setup)) {
    std::erase_if(samples, is_setup);
  }
  return samples;
}

std::vector<LineRow> rows_by_line(std::span<const SampleView> samples) {
  std::map<std::tuple<std::string_view, std::int64_t, std::string_view>, LineSum> sums;
  for (const SampleView& sample : samples) {
    if (sample.facts.line != nullptr) {
      // A generator expression or a lambda shares its line with the function round it.
      const Location& place = sample.facts.line->location;
      LineSum& sum =
          sums[{place.file, place.line, place.line > 0 ? std::string_view() : place.function}];
      if (sum.location == nullptr || sum.location->function.find('<') != std::string::npos) {
        sum.location = &place;
      }
      sum.time += sample.time;
      sum.phases_ns[sample.context->phase] += sample.time.total_ns();
      sum.operators_ns += sample.facts.in_operator ? sample.time.total_ns() : 0;
      if (sample.context->range == kGcRange) {
        sum.callees_ns[kGcRange] += sample.time.total_ns();
      } else if (sample.facts.callee != nullptr) {
        sum.callees_ns[sample.facts.callee->location.function] += sample.time.total_ns();
      }
    }
  }
  std::vector<LineRow> rows;
  rows.reserve(sums.size());
  for (const LineSum& sum : std::views::values(sums)) {
    rows.push_back({.location = *sum.location,
                    .time_us = to_microseconds(sum.time.total_ns()),
                    .running_us = to_microseconds(sum.time.running_ns),
                    .waiting_us = to_microseconds(sum.time.waiting_ns),
                    .samples = sum.time.samples,
                    .operators_us = to_microseconds(sum.operators_ns),
                    .callee = sum.majority_in(sum.callees_ns),
                    .phase = sum.majority_in(sum.phases_ns)});
  }
  std::ranges::stable_sort(rows, std::greater{}, &LineRow::time_us);
  return rows;
}

Lines find_lines(const SampleSets& sets, const LinesOptions& options) {
  Lines lines;
  GcTotals gc;
  std::vector<SampleView> samples = view_samples(sets);
  for (const SampleView& sample : samples) {
    lines.samples += sample.time.samples;
  }
  if (!options.whole_run) {
    const double all_us = busy_us(samples);
    samples = without_setup(std::move(samples));
    lines.setup_us = all_us - busy_us(samples);
  }
  for (const auto& set : sets) {
    lines.sampled = lines.sampled || !set->is_exact;
    lines.unrooted += set->totals.unrooted;
    gc += lines.setup_us > 0 ? set->totals.gc_in_steps : set->totals.gc;
  }
  if (gc.collections > 0) {
    lines.gc = {.collections = gc.collections,
                .time_us = to_microseconds(gc.time_ns),
                .longest_us = to_microseconds(gc.longest_ns)};
  }
  const auto idle = std::ranges::stable_partition(
      samples, [](const SampleView& sample) { return !sample.context->is_idle; });
  const std::span busy(samples.begin(), idle.begin());
  lines.rows = rows_by_line(busy);
  std::vector<SampleView> users_idle;
  std::ranges::copy_if(idle, std::back_inserter(users_idle),
                       [](const SampleView& sample) { return sample.facts.has_user_line(); });
  lines.idle_rows = rows_by_line(users_idle);
  lines.ranges = times_of_ranges(busy);
  for (const SampleView& sample : busy) {
    lines.without_line_us +=
        sample.facts.line == nullptr ? to_microseconds(sample.time.total_ns()) : 0;
  }
  note_missing_lines(lines, busy);
  return lines;
}

}  // namespace detail

Lines Profile::lines(const LinesOptions& options) const {
  detail::SampleSets sets;
  for (const Profile& rank : ranks()) {
    std::ranges::move(detail::stacks_of(rank.data()), std::back_inserter(sets));
  }
  Lines lines = detail::find_lines(sets, options);
  lines.warnings = warnings();
  if (sets.empty()) {
    lines.warnings.push_back(std::string("there are no stacks, so no line can be named; ") +
                             detail::how_to_get_stacks(data_->run.source));
  } else if (lines.rows.empty()) {
    lines.notes.emplace_back("No sample fell in the program's own code; profile for longer");
  }
  return lines;
}

}  // namespace stepscope
