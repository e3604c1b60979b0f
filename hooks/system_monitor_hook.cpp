#include <stepscope/hooks/system_monitor_hook.h>

#include <stepscope/require.h>

#include <algorithm>
#include <utility>

#include "base/names.h"

namespace stepscope {

SystemMonitorHook::SystemMonitorHook(SystemMonitorOptions options) : options_(std::move(options)) {
  require_at_least("SystemMonitorOptions::interval", options_.interval.count(), 0);
}

void SystemMonitorHook::on_run_begin(Context& /*context*/) {
  options_.console.open();
  latest_.clear();
  peaks_.clear();
  next_sample_ = {};
  if (const std::string error = probe_.emplace(options_.with_gpus).gpu_error(); !error.empty()) {
    options_.console.say(name() + " has no GPU figures, since NVML failed: " + error);
  }
}

// At the step's begin, so that every hook finds the figures at its end.
void SystemMonitorHook::on_step_begin(Context& context) {
  if (const Duration now = context.run_duration(); now >= next_sample_) {
    next_sample_ = now + options_.interval;
    for (const auto& [figure, value] : sample()) {
      context.log(std::string(kSystemPrefix) + figure, value);
    }
  }
}

void SystemMonitorHook::on_run_end(Context& /*context*/) {
  if (!latest_.contains("process_cpu_percent")) {
    sample();  // A run shorter than the interval has no rates yet.
  }
  probe_.reset();
}

std::map<std::string, double> SystemMonitorHook::sample() {
  auto figures = probe_ ? probe_->sample() : std::map<std::string, double>();
  for (const auto& [figure, value] : figures) {
    latest_[figure] = value;
    peaks_[figure] = std::max(peaks_[figure], value);
  }
  return figures;
}

}  // namespace stepscope
