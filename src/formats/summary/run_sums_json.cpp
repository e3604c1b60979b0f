#include "formats/summary/run_sums_json.h"

#include <algorithm>
#include <limits>
#include <string>

#include "base/names.h"
#include "formats/headings.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kLargestSum = std::int64_t{1} << 55U;

std::int64_t up_to(const JsonValue& value, std::int64_t most) {
  return std::clamp<std::int64_t>(integer_in(value), 0, most);
}

Json calls_json(const TimedCalls& calls) {
  Json json{{"steps", calls.steps}};
  for (const auto& [phase, time_ns] : kTimedCalls) {
    json[std::string(phase) + "_ns"] = calls.*time_ns;
  }
  return json;
}

TimedCalls calls_from(const JsonValue& json) {
  TimedCalls calls{.steps = count_in(member_of(json, "steps"))};
  for (const auto& [phase, time_ns] : kTimedCalls) {
    calls.*time_ns = up_to(member_of(json, (std::string(phase) + "_ns").c_str()), kLargestSum);
  }
  return calls;
}

}  // namespace

void write_run_sums(Json& heading, const ProfileData& data) {
  const StepLog& log = data.step_log;
  Json wall{{"total_ns", log.wall.total_ns}};
  for (const auto& [name, part] : kWallParts) {
    wall[std::string(name) + "_ns"] = log.wall.*part;
  }
  wall["compiling_in_steps_ns"] = log.wall.compiling_in_steps_ns;
  heading["wall_time"] = std::move(wall);
  heading["counts"] = log.counts.sums();
  heading["data_wait_ns"] = or_null(log.data_wait_ns);
  heading["loss"] = array_of(log.loss.points(), [](const LossCurve::Point& point) {
    return Json{point.first_step, point.losses, point.mean};
  });
  if (log.calls.steps > 0) {
    heading["timed_calls"] = {{"all", calls_json(log.calls)},
                              {"recorded", calls_json(log.recorded_calls)}};
  }
  heading["peak_resident_bytes"] = data.peak_resident_bytes;
}

void read_run_sums(const JsonValue& heading, ProfileData& data) {
  StepLog& log = data.step_log;
  const JsonValue& wall = member_of(heading, "wall_time");
  std::int64_t left_ns = log.wall.total_ns = up_to(member_of(wall, "total_ns"), kLargestSum);
  for (const auto& [name, part] : kWallParts) {
    left_ns -= log.wall.*part =
                   up_to(member_of(wall, (std::string(name) + "_ns").c_str()), left_ns);
  }
  log.wall.compiling_in_steps_ns =
      up_to(member_of(wall, "compiling_in_steps_ns"), log.statistics.total_ns);
  const JsonValue& counts = member_of(heading, "counts");
  for (auto count = counts.begin(); counts.is_object() && count != counts.end(); ++count) {
    if (count.key() != kStepsName) {
      log.counts.add(count.key(), amount_in(*count));
    }
  }
  if (const JsonValue& wait = member_of(heading, "data_wait_ns"); wait.is_number()) {
    log.data_wait_ns = up_to(wait, kLargestSum);
  }
  for (const JsonValue& point : items_of(member_of(heading, "loss"))) {
    if (const JsonValue& mean = item_at(point, 2); count_in(item_at(point, 1)) > 0) {
      log.loss.add({.first_step = count_in(item_at(point, 0)),
                    .losses = up_to(item_at(point, 1), std::int64_t{1} << 32U),
                    .mean = mean.is_number() ? mean.get<double>()
                                             : std::numeric_limits<double>::quiet_NaN()});
    }
  }
  log.calls = calls_from(member_of(member_of(heading, "timed_calls"), "all"));
  log.recorded_calls = calls_from(member_of(member_of(heading, "timed_calls"), "recorded"));
  data.peak_resident_bytes = up_to(member_of(heading, "peak_resident_bytes"), kLargestSum);
}

}  // namespace stepscope::detail
