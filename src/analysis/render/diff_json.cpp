#include <stepscope/diff.h>

#include "tables/listing.h"
#include "tables/status_json.h"

namespace stepscope {
namespace detail {
namespace {

Json run_json(const DiffRun& row) {
  return {{"name", row.name},
          {"steps", row.steps},
          {"warmup_steps", row.warmup_steps},
          {"mean_step_us", row.mean_step_us},
          {"deviation_us", row.deviation_us},
          {"cost_per_million_steps", or_null(row.cost_per_million_steps)},
          {"median_step_us", row.median_step_us},
          {"run", status_json(row.status)}};
}

Json row_json(const DiffRow& row) {
  return {{"key", row.key},
          {"on_device", row.on_device},
          {"count_change", row.count_change},
          {"self_cpu_time_change", row.self_cpu_time_change},
          {"self_device_time_change", row.self_device_time_change},
          {"significant", row.significant}};
}

Json function_json(const DiffFunction& row) {
  return {{"file", row.file},
          {"function", row.function},
          {"time_change", row.time_change},
          {"significant", row.significant}};
}

Json comparison_json(const Comparison& row, const Listing& listing) {
  return {{"name", row.name},
          {"step_change", row.step_change},
          {"significant", row.significant},
          {"step_change_low", or_null(row.step_change_low)},
          {"step_change_high", or_null(row.step_change_high)},
          {"rows", array_of(listing.first(row.rows), row_json)},
          {"functions", array_of(listing.first(row.functions), function_json)}};
}

}  // namespace
}  // namespace detail

std::string Diff::to_json(const ListingOptions& options) const {
  const detail::Listing listing(options, detail::Listing::Format::json);
  const auto json_of = [&](const Comparison& row) { return detail::comparison_json(row, listing); };
  return detail::json_text({{"comparisons", detail::array_of(comparisons, json_of)},
                            {"runs", detail::array_of(runs, detail::run_json)},
                            {"ranking", ranking},
                            {"cost_ranking", cost_ranking},
                            {"warnings", warnings},
                            {"unfit", unfit}}) +
         '\n';
}

}  // namespace stepscope
