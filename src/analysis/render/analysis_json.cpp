#include <stepscope/analysis.h>

#include "base/json_output.h"
#include "model/step_totals.h"
#include "tables/layer_json.h"
#include "tables/lines.h"
#include "tables/listing.h"
#include "tables/memory_json.h"
#include "tables/status_json.h"

namespace stepscope {
namespace detail {
namespace {

class AnalysisJson {
 public:
  explicit AnalysisJson(const Listing& listing) : listing_(listing) {}

  template <class T>
  Json operator()(const std::optional<T>& row) const {
    return row ? (*this)(*row) : Json();
  }

  template <class Row>
  Json all(const std::vector<Row>& rows) const {
    return array_of(rows, *this);
  }

  template <class Row>
  Json longest(const std::vector<Row>& rows) const {
    return array_of(listing_.first(rows), *this);
  }

  Json operator()(const StepParts& parts) const {
    Json json;
    for (const auto& [name, part] : kStepParts) {
      json[name] = parts.*part;
    }
    return json;
  }

  Json operator()(const NamedTime& row) const {
    return {{"name", row.name}, {"time_us", row.time_us}};
  }

  Json operator()(const StepAnalysis& row) const {
    return {{"step", or_null(row.step)},
            {"start_us", row.start_us},
            {"parts_us", (*this)(row.parts_us)},
            {"phases", all(row.phases)}};
  }

  Json operator()(const DeviceAnalysis& row) const {
    return {{"kernels", row.kernels},
            {"span_us", row.span_us},
            {"idle_us", row.idle_us},
            {"compute_us", row.compute_us},
            {"communication_us", row.communication_us},
            {"overlap_us", row.overlap_us},
            {"tensor_core_share", row.tensor_core_share}};
  }

  Json operator()(const StreamAnalysis& row) const {
    return {{"device", row.device},
            {"stream", row.stream},
            {"busy_us", row.busy_us},
            {"host_wait_us", row.host_wait_us},
            {"kernel_wait_us", row.kernel_wait_us},
            {"other_idle_us", row.other_idle_us},
            {"max_queue_length", row.max_queue_length},
            {"mean_queue_length", row.mean_queue_length},
            {"queue_full_us", row.queue_full_us}};
  }

  Json operator()(const KernelAnalysis& row) const {
    return {{"name", row.name},
            {"calls", row.calls},
            {"total_us", row.total_us},
            {"mean_us", row.mean_us},
            {"min_us", row.min_us},
            {"max_us", row.max_us},
            {"op", row.op},
            {"occupancy_percent", or_null(row.occupancy_percent)},
            {"blocks_per_sm", or_null(row.blocks_per_sm)},
            {"uses_tensor_cores", row.uses_tensor_cores}};
  }

  Json operator()(const LaunchAnalysis& row) const {
    return {{"name", row.name},
            {"calls", row.calls},
            {"host_us", row.host_us},
            {"device_us", row.device_us},
            {"delay_us", row.delay_us},
            {"shorter_than_launch", row.shorter_than_launch},
            {"slow_calls", row.slow_calls},
            {"long_delays", row.long_delays}};
  }

  Json operator()(const CopyAnalysis& row) const {
    return {{"direction", row.direction},
            {"calls", row.calls},
            {"time_us", row.time_us},
            {"bytes", or_null(row.bytes)},
            {"bandwidth_gb_s", or_null(row.bandwidth_gb_s)}};
  }

  Json operator()(const SequenceAnalysis& row) const {
    return {{"op", row.op},
            {"kernels", row.kernels},
            {"count", row.count},
            {"device_us", row.device_us},
            {"host_us", row.host_us}};
  }

  Json operator()(const CollectiveAnalysis& row) const {
    return {{"name", row.name},
            {"group", row.group},
            {"bytes", or_null(row.bytes)},
            {"count", row.count},
            {"latency_us", row.latency_us},
            {"transfer_us", or_null(row.transfer_us)},
            {"wait_us", or_null(row.wait_us)},
            {"bandwidth_gb_s", or_null(row.bandwidth_gb_s)}};
  }

  Json operator()(const CriticalPath& row) const {
    return {{"host_us", row.host_us},
            {"data_loading_us", row.data_loading_us},
            {"compute_us", row.compute_us},
            {"communication_us", row.communication_us},
            {"launch_delay_us", row.launch_delay_us},
            {"kernel_gaps_us", row.kernel_gaps_us},
            {"total_us", row.total_us},
            {"contributors", longest(row.contributors)}};
  }

  Json operator()(MemoryAnalysis row) const {
    row.alive_at_peak.resize(listing_.first(row.alive_at_peak).size());
    row.by_layer.resize(listing_.first(row.by_layer).size());
    row.by_line.resize(listing_.first(row.by_line).size());
    Json json = memory_json(row);
    json["growth_bytes_per_step"] = or_null(row.growth_bytes_per_step);
    return json;
  }

  Json operator()(const OperatorWork& row) const {
    return {{"op", row.op},
            {"input_shapes", row.input_shapes},
            {"other_shapes", row.other_shapes},
            {"calls", row.calls},
            {"flops", count_json(row.flops)},
            {"bytes_moved", count_json(row.bytes_moved)},
            {"time_us", or_null(row.time_us)},
            {"flops_per_second", or_null(row.flops_per_second)},
            {"arithmetic_intensity", or_null(row.arithmetic_intensity)},
            {"peak_share", or_null(row.peak_share)},
            {"bound", row.bound}};
  }

  Json operator()(const WorkAnalysis& row) const {
    return {{"flops", count_json(row.flops)},
            {"backward_flops", count_json(row.backward_flops)},
            {"counted_share", row.counted_share},
            {"peak_flops_per_second", or_null(row.peak_flops_per_second)},
            {"peak_bytes_per_second", or_null(row.peak_bytes_per_second)},
            {"operators", longest(row.operators)}};
  }

  Json operator()(const Finding& row) const {
    return {{"id", row.id},
            {"message", row.message},
            {"change_in_cpp", row.change_in_cpp},
            {"change_in_python", row.change_in_python},
            {"estimated_saving_us", or_null(row.estimated_saving_us)},
            {"estimated_saving_bytes", or_null(row.estimated_saving_bytes)},
            {"one_off_cost_us", or_null(row.one_off_cost_us)},
            {"location", location_json(row.location)},
            {"ranks", row.ranks}};
  }

  Json operator()(const SavedIncident& row) const {
    return {{"kind", row.kind},     {"step", row.step}, {"rank", row.rank},
            {"reason", row.reason}, {"file", row.file}, {"location", location_json(row.location)}};
  }

  Json operator()(const LineRow& row) const { return line_json(row); }

  Json operator()(const RankSpread& row) const {
    return {{"name", row.name},           {"kind", row.kind},     {"min_us", row.min_us},
            {"median_us", row.median_us}, {"max_us", row.max_us}, {"min_rank", row.min_rank},
            {"max_rank", row.max_rank}};
  }

  Json operator()(const StepTimeSummary& row) const {
    return {{"mean", row.mean}, {"p50", row.p50}, {"p95", row.p95},
            {"p99", row.p99},   {"max", row.max}, {"slowest_step", row.slowest_step}};
  }

  Json operator()(const SlowStep& row) const {
    return {{"step", row.step}, {"time_us", row.time_us}};
  }

  Json operator()(const Occurrences& row) const {
    return {{"count", row.count}, {"time_us", row.time_us}};
  }

  Json operator()(const Throughput& row) const {
    return {{"per_second", row.per_second},
            {"flops_per_second", or_null(row.flops_per_second)},
            {"mfu", or_null(row.mfu)},
            {"peak_flops_per_second", or_null(row.peak_flops_per_second)},
            {"peak_source", row.peak_source},
            {"uncounted_share", or_null(row.uncounted_share)}};
  }

  Json operator()(const WallTime& row) const {
    return {{"total_us", row.total_us},           {"training_us", row.training_us},
            {"setup_us", row.setup_us},           {"compiling_us", row.compiling_us},
            {"validation_us", row.validation_us}, {"checkpoints_us", row.checkpoints_us},
            {"stalls_us", row.stalls_us},         {"other_us", row.other_us}};
  }

  Json operator()(const LossPoint& row) const { return {{"step", row.step}, {"loss", row.loss}}; }

  Json operator()(const RankAnalysis& row) const {
    return {{"rank", row.rank},
            {"step_count", row.step_count},
            {"step_rule", row.step_rule},
            {"step_times", (*this)(row.step_times)},
            {"slowest_steps", all(row.slowest_steps)},
            {"setup_us", row.setup_us},
            {"between_steps_us", row.between_steps_us},
            {"teardown_us", row.teardown_us},
            {"validation", (*this)(row.validation)},
            {"checkpoints", (*this)(row.checkpoints)},
            {"throughput", (*this)(row.throughput)},
            {"wall_time", (*this)(row.wall_time)},
            {"loss", all(row.loss)},
            {"peak_resident_bytes", or_null(row.peak_resident_bytes)},
            {"mean_step_us", (*this)(row.mean_step_us)},
            {"mean_phases", all(row.mean_phases)},
            {"steps", all(row.steps)},
            {"loader_workers_us", row.loader_workers_us},
            {"critical_path", (*this)(row.critical_path)},
            {"device", (*this)(row.device)},
            {"streams", all(row.streams)},
            {"kernels", longest(row.kernels)},
            {"launches", longest(row.launches)},
            {"copies", longest(row.copies)},
            {"sequences", longest(row.sequences)},
            {"waited_us", or_null(row.waited_us)},
            {"held_up_others_us", or_null(row.held_up_others_us)},
            {"layers", layers_json(row.layers, listing_)},
            {"ranges", layers_json(row.ranges, listing_)},
            {"memory", all(row.memory)},
            {"work", (*this)(row.work)},
            {"lines", longest(row.lines)},
            {"gc", gc_json(row.gc)}};
  }

 private:
  Listing listing_;
};

}  // namespace
}  // namespace detail

std::string Analysis::to_json(const ListingOptions& options) const {
  const detail::AnalysisJson json({options, detail::Listing::Format::json});
  return detail::json_text({{"ranks", json.all(ranks)},
                            {"collectives", json.longest(collectives)},
                            {"stragglers", stragglers},
                            {"spread", json.all(spread)},
                            {"findings", json.all(findings)},
                            {"incidents", json.all(incidents)},
                            {"language", language},
                            {"notes", notes},
                            {"warnings", warnings},
                            {"run", detail::status_json(run)}}) +
         '\n';
}

}  // namespace stepscope
