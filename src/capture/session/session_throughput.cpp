// The part of a session that keeps what throughput needs, and gives trackers their metrics.

#include <bit>
#include <utility>

#include "base/names.h"
#include "base/resident_memory.h"
#include "base/used_gpu.h"
#include "capture/cupti/accelerator.h"
#include "capture/session/session.h"

namespace stepscope::detail {

void Session::count(std::string_view name, double amount) {
  if (const auto lock = enter_from_any_thread()) {
    timer_.count(name, amount);
  }
}

void Session::add_figures(const StepFigures& figures) {
  if (const auto lock = enter_from_any_thread()) {
    timer_.add_figures(step_num_, figures);
  }
}

void Session::add_hook_checkpoint(std::int64_t time_ns) {
  if (const auto lock = enter_from_any_thread()) {
    const std::int64_t now_ns = clock_.now();
    timer_.add_hook_checkpoint({.start_ns = now_ns - time_ns, .end_ns = now_ns});
  }
}

void Session::time_compilation(bool begins) {
  if (const auto lock = enter_from_any_thread()) {
    begins ? timer_.begin_compilation(clock_.now()) : timer_.end_compilation(clock_.now());
  }
}

std::map<std::string, double> Session::metrics_of(const StepSums& sums) {
  const auto lock = enter_from_any_thread();
  return lock ? named_metrics(sums) : std::map<std::string, double>();
}

std::map<std::string, double> Session::take_metrics() {
  const auto lock = enter_from_any_thread();
  if (!lock || timer_.log().statistics.count == taken_steps_.steps) {
    return {};
  }
  const StepSums all = sums_of(timer_.log(), timer_.wall_split(clock_.now()));
  return named_metrics(all.since(std::exchange(taken_steps_, all)));
}

std::map<std::string, double> Session::named_metrics(const StepSums& sums) {
  if (const std::int64_t start_ns = clock_.now();
      figures_.is_stale(start_ns, sources_.recorded_steps())) {
    ProfileData data;
    RowSnapshot rows = copy_to(data, false, Cycles::all);
    if (data.run.counts_flops) {
      std::move(rows).move_to(data);
    }
    RunFigures figures = figures_of(data);
    const std::int64_t cost_ns = clock_.now() - start_ns;
    figures_.set(std::move(figures), start_ns, cost_ns, sources_.recorded_steps());
    overhead_.add_callback(cost_ns);
  }
  std::map<std::string, double> metrics;
  for (const auto& [name, value] : tracker_metrics(sums, figures_.figures())) {
    metrics.emplace(std::string(kOwnMetricPrefix) + name, value);
  }
  return metrics;
}

void Session::look_for_gpu() {
  // Looking is slow where there is no driver, and a program may turn to its GPU late.
  if (gpu_.empty() &&
      (!running_ || std::has_single_bit(static_cast<std::uint64_t>(whole_steps_recorded_)))) {
    gpu_ = name_of_used_gpu();
    if (!gpu_.empty()) {
      publisher_.with_output(
          [&](RunOutput& output) { output.set_gpu(gpu_, sources_.run().records_device); });
    }
  }
}

void Session::report_throughput_to(ProfileData& data) const {
  data.run.gpu = gpu_;
  data.peak_resident_bytes = running_ ? peak_resident_bytes() : last_peak_resident_bytes_;
  // Not at the end, which may come while LibTorch's allocators are being destroyed.
  data.peak_device_bytes = running_ && !gpu_.empty() ? peak_device_bytes() : 0;
  data.step_log.wall = timer_.wall_split(clock_.now());
  if (timer_.has_dropped_counts()) {
    data.notices.push_back("counts have over " + std::to_string(CountTotals::kMostNames) +
                           " names, so the later ones have no rate");
  }
}

}  // namespace stepscope::detail
