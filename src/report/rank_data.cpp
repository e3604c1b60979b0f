#include "report/rank_data.h"

#include <algorithm>
#include <map>

#include "analysis/steps/step_history.h"
#include "base/text.h"
#include "model/profile_data.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kMostOperatorRows = 1000;
constexpr std::size_t kMostPoints = 1000;
constexpr std::size_t kWidest = 300;

Json row_json(const KeyAverage& row) {
  const std::string shapes = row.input_shapes.empty() ? "" : format_item(row.input_shapes);
  return {{"name", shortened(valid_utf8(row.key), kWidest)},
          {"shapes", row.other_shapes ? std::string(kOtherShapesName) : shortened(shapes, kWidest)},
          {"dtypes", row.input_dtypes},
          {"on_device", row.on_device},
          {"is_range", row.is_user_annotation},
          {"count", row.count},
          {"self_us", row.self_cpu_time_total},
          {"total_us", row.cpu_time_total},
          {"self_device_us", row.self_device_time_total},
          {"device_us", row.device_time_total},
          {"p50", row.p50},
          {"p95", row.p95},
          {"p99", row.p99},
          {"allocated_bytes", row.self_allocated_bytes},
          {"net_bytes", row.self_cpu_memory_usage},
          {"device_net_bytes", row.self_device_memory_usage},
          {"peak_bytes", row.peak_bytes},
          {"flops_per_second", or_null(row.flops_per_second)},
          {"intensity", or_null(row.arithmetic_intensity)}};
}

Json rows_json(const Profile& profile, const GroupingOptions& grouping,
               std::set<std::string>& summarised) {
  std::vector<KeyAverage> rows = profile.key_averages(grouping).rows();
  std::erase_if(rows,
                [](const KeyAverage& row) { return row.on_device && row.is_user_annotation; });
  std::ranges::stable_sort(rows, std::greater{}, [](const KeyAverage& row) {
    return row.cpu_time_total + row.device_time_total;
  });
  if (rows.size() > kMostOperatorRows) {
    rows.resize(kMostOperatorRows);
    summarised.insert("Each grouping of operators has its " + std::to_string(kMostOperatorRows) +
                      " slowest rows; stepscope table has all.");
  }
  return array_of(rows, row_json);
}

Json operators_json(const Profile& profile, std::set<std::string>& summarised) {
  Json groupings{{"name", rows_json(profile, {}, summarised)}};
  if (profile.data().run.has_shapes) {
    groupings["shape"] = rows_json(profile, {.group_by_input_shape = true}, summarised);
    groupings["dtype"] = rows_json(profile, {.group_by_dtype = true}, summarised);
  }
  return groupings;
}

Json history_json(const ProfileData& data, const RankAnalysis& rank) {
  const StepLog log = step_log_of(data, rank);
  const StepHistory history = log.history();
  return {{"steps", history.steps},
          {"mean", history.mean},
          {"p50", history.p50},
          {"p95", history.p95},
          {"max", history.max},
          {"slowest_step", history.slowest_step},
          {"spans", array_of(history.spans,
                             [](const StepSpan& span) {
                               return Json{{"step", span.first_step},
                                           {"steps", span.steps},
                                           {"mean", span.mean},
                                           {"max", span.max}};
                             })},
          {"passes", array_of(log.passes.items(), [](const StepLog::Timed& pass) {
             return Json{{"step", pass.step}, {"time_us", to_microseconds(pass.time_ns)}};
           })}};
}

/// Early traces have no totals, so there the blocks are added up.
std::vector<std::int64_t> totals_after(const std::vector<const AllocationRecord*>& blocks) {
  const bool has_totals = std::ranges::any_of(blocks, &AllocationRecord::total_allocated);
  std::vector<std::int64_t> totals;
  totals.reserve(blocks.size());
  std::int64_t sum = 0;
  for (const AllocationRecord* block : blocks) {
    constexpr std::int64_t kMostBytes = std::int64_t{1} << 60U;
    sum = std::clamp<std::int64_t>(sum + block->bytes, 0, kMostBytes);
    totals.push_back(has_totals ? block->total_allocated : sum);
  }
  return totals;
}

/// Each point is the highest of its stretch, so no peak is lost.
Json memory_curves_json(const ProfileData& data, std::set<std::string>& summarised) {
  std::map<std::int64_t, std::vector<const AllocationRecord*>> devices;
  std::int64_t origin_ns = INT64_MAX;
  for (const auto& segment : data.segments) {
    for (const AllocationRecord& block : segment->allocations) {
      devices[block.device].push_back(&block);
      origin_ns = std::min(origin_ns, block.time_ns);
    }
  }
  Json curves = Json::array();
  for (auto& [device, blocks] : devices) {
    std::ranges::stable_sort(blocks, {}, &AllocationRecord::time_ns);
    const std::size_t stretch = (blocks.size() + kMostPoints - 1) / kMostPoints;
    const std::vector<std::int64_t> totals = totals_after(blocks);
    Json points = Json::array();
    for (std::size_t first = 0; first < blocks.size(); first += stretch) {
      const auto part = std::span(totals).subspan(first, std::min(stretch, blocks.size() - first));
      const auto highest = std::ranges::max_element(part);
      const std::int64_t time_ns =
          blocks[first + static_cast<std::size_t>(highest - part.begin())]->time_ns;
      points.push_back({to_microseconds(time_ns - origin_ns), *highest});
    }
    if (stretch > 1) {
      summarised.insert("A memory curve has at most " + std::to_string(kMostPoints) +
                        " points, each the highest of its stretch.");
    }
    curves.push_back(
        {{"device", device >= 0 ? Json(device) : Json()}, {"points", std::move(points)}});
  }
  return curves;
}

}  // namespace

Json rank_data(const Profile& profile, const RankAnalysis& rank,
               std::set<std::string>& summarised) {
  const ProfileData& data = profile.data();
  return {
      {"rank", rank.rank},
      {"host", data.run.host},
      {"device_name", data.run.devices.empty() ? "" : data.run.devices.front().name},
      {"recorded_steps", std::max(data.recorded_steps, rank.step_count)},
      {"peak_flops_per_second", data.run.peak.flops_per_second},
      {"peak_bytes_per_second", data.run.peak.bytes_per_second},
      {"operators", operators_json(profile, summarised)},
      {"history", history_json(data, rank)},
      {"memory_curves", memory_curves_json(data, summarised)},
      {"system", array_of(data.step_log.system.items(), [](const StepLog::SystemSample& sample) {
         return Json{{"step", sample.step}, {"figures", sample.figures}};
       })}};
}

}  // namespace stepscope::detail
