#include "tables/device_warnings.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "model/host_times.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kCoveredWorkEnding =
    ", so its duration may be wrong; self times and busy time count that overlap once";

}  // namespace

std::optional<std::string> covered_work_warning(const ProfileData& data) {
  std::map<std::string_view, std::int64_t> covered_ns;
  for (const StatisticsEntry& entry : data.entries) {
    if (is_on_device(entry.key->kind) && entry.device_ns.total > entry.device_ns.self) {
      covered_ns[entry.key->name] += entry.device_ns.total - entry.device_ns.self;
    }
  }
  if (covered_ns.empty()) {
    return std::nullopt;
  }
  const auto& [name, time_ns] =
      *std::ranges::max_element(covered_ns, {}, [](const auto& each) { return each.second; });
  const std::int64_t others = std::ssize(covered_ns) - 1;
  return '"' + shortened(valid_utf8(name), 60) + "\" runs over " +
         format_time(to_microseconds(time_ns)) + " of later work on its stream" +
         (others > 0 ? " (as does the work of " + counted(others, "other name") + ")" : "") +
         std::string(kCoveredWorkEnding);
}

bool is_derived_device_warning(std::string_view warning) {
  return warning == kHostTimesWarning || warning.ends_with(kCoveredWorkEnding);
}

}  // namespace stepscope::detail
