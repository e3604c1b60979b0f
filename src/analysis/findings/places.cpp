#include "analysis/findings/places.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <tuple>

#include "base/text.h"
#include "model/range_names.h"
#include "tables/lines.h"

namespace stepscope::detail {

SampleShare::SampleShare(const Evidence& run, const SampleFilter& includes) {
  std::vector<SampleView> own;
  std::ranges::copy_if(run.samples, std::back_inserter(own), includes);
  for (const SampleView& sample : own) {
    time += sample.time;
    is_exact = sample.samples->is_exact;
  }
  lines = rows_by_line(own);
}

bool SampleShare::is_surely_over(double share, const SampleShare& whole) const {
  constexpr std::int64_t kFewestForShare = 15;
  if (time.total_ns() == 0 || (!is_exact && time.samples < kFewestForShare)) {
    return false;
  }
  const double part =
      static_cast<double>(time.total_ns()) / static_cast<double>(whole.time.total_ns());
  const double error =
      is_exact ? 0 : std::sqrt(part * (1 - part) / static_cast<double>(whole.time.samples));
  return part - (2 * error) > share;
}

const LineRow* SampleShare::main_line() const {
  constexpr std::int64_t kFewestForLine = 3;
  const bool stands_out = !lines.empty() && (is_exact || lines[0].samples >= kFewestForLine) &&
                          lines[0].time_us > 0.1 * to_microseconds(time.total_ns());
  return stands_out ? lines.data() : nullptr;
}

std::optional<Location> SampleShare::location() const {
  const LineRow* line = main_line();
  return line != nullptr ? std::optional(line->location) : std::nullopt;
}

std::string SampleShare::basis() const {
  return is_exact ? "" : ", by " + counted(time.samples, "sample");
}

std::optional<Location> line_of_operators(const Evidence& run,
                                          const std::function<bool(std::string_view)>& is_wanted) {
  std::map<Location, std::int64_t> times_ns;
  for (const StatisticsEntry* entry : run.entries) {
    if (entry->key->caller != nullptr && is_wanted(entry->key->name)) {
      if (const std::optional<Location> location = entry->key->location()) {
        times_ns[*location] += entry->statistics.total_ns + entry->device_ns.total;
      }
    }
  }
  if (!times_ns.empty()) {
    return std::ranges::max_element(times_ns, {}, [](auto& each) { return each.second; })->first;
  }
  const auto is_in_one = [&](const SampleView& sample) {
    return sample.facts.in_operator &&
           std::ranges::any_of(sample.samples->frames_of(sample.stack), [&](const Frame* frame) {
             return frame->origin == Origin::op && is_wanted(frame->location.function);
           });
  };
  return SampleShare(run, is_in_one).location();
}

std::optional<Location> line_of_wait(const Evidence& run, std::string_view name) {
  struct Site {
    bool has_operator = false;
    bool synchronises = false;
    double waiting_ns = 0;
  };
  std::map<Location, Site> sites;
  for (const StatisticsEntry* entry : run.entries) {
    const Key& key = *entry->key;
    const bool is_wanted = key.name == name || is_blocking_call(key);
    if (const auto location =
            is_wanted && !run.ran_only_once(*entry) ? key.location() : std::nullopt) {
      Site& site = sites[*location];
      (key.name == name ? site.has_operator : site.synchronises) = true;
      site.waiting_ns += key.name == name ? time_past_dispatch_ns(entry->statistics) : 0;
    }
  }
  const auto best = std::ranges::max_element(sites, {}, [](const auto& each) {
    return std::tuple(each.second.has_operator, each.second.synchronises, each.second.waiting_ns);
  });
  return best != sites.end() && best->second.has_operator ? std::optional(best->first)
                                                          : line_of_operator(run, name);
}

std::optional<Location> line_of_operator(const Evidence& run, std::string_view name) {
  return line_of_operators(run, [&](std::string_view each) { return each == name; });
}

}  // namespace stepscope::detail
