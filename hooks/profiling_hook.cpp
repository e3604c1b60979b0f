#include <stepscope/hooks/profiling_hook.h>

#include <utility>

#include "base/names.h"

namespace stepscope {

namespace {

std::optional<double> loss_in(const Context& context) {
  for (const std::string_view name : kLossMetrics) {
    if (const std::optional<double> loss = context.metric(name)) {
      return loss;
    }
  }
  return std::nullopt;
}

}  // namespace

ProfilingHook::ProfilingHook(ProfilingOptions options)
    : logs_metrics_(options.log_metrics), profiler_(std::move(options)) {}

void ProfilingHook::on_run_begin(Context& context) {
  driver_.start(context.step());
  data_wait_.reset();
  checkpoint_time_ = context.checkpoint_time();
  if (logs_metrics_) {
    context.add_metric_source([this](const Context& ended) {
      const StepTimes times = ended.step_times();
      const bool has_fetches = data_wait_ || times.data > Duration::zero();
      return driver_.metrics_of(
          times.wall - times.validation,
          {.counts = ended.counts(),
           .data_wait = has_fetches ? std::optional(times.data) : std::nullopt});
    });
  }
}

void ProfilingHook::on_fetch_begin(Context& context) {
  driver_.begin_fetch(context.step());
}

void ProfilingHook::on_fetch_end(Context& context) {
  driver_.end_fetch();
  if (context.has_batch()) {
    data_wait_ = context.phase_duration();
  } else {
    driver_.pause();
  }
}

void ProfilingHook::on_step_begin(Context& context) {
  last_step_seen_ = context.step();
  driver_.begin_step(context.step());
}

void ProfilingHook::on_phase_begin(Context& context) {
  driver_.begin_phase(context.phase());
}

void ProfilingHook::on_phase_end(Context& context) {
  const std::string phase = context.phase();
  driver_.end_phase(phase);
  if (phase == kDataPhase && context.in_step() && !context.in_validation()) {
    data_wait_ = data_wait_.value_or(Duration::zero()) + context.phase_duration();
  }
}

void ProfilingHook::on_step_end(Context& context) {
  // Every sample of a SystemMonitorHook has this figure.
  if (context.metric("system/process_memory_bytes")) {
    std::map<std::string, double> figures;
    for (const auto& [name, value] : context.logged_metrics()) {
      if (name.starts_with(kSystemPrefix)) {
        figures.emplace(name.substr(kSystemPrefix.size()), value);
      }
    }
    driver_.add_system_sample(context.step(), std::move(figures));
  }
  if (const std::optional<double> loss = loss_in(context);
      loss || data_wait_ || !context.counts().empty()) {
    driver_.add_figures({.counts = context.counts(), .data_wait = data_wait_, .loss = loss});
  }
  if (data_wait_) {
    data_wait_ = Duration::zero();
  }
  driver_.end_step(!context.has_trigger());
}

void ProfilingHook::on_validation_begin(Context& context) {
  // Triggers do not gate validation, so this may be in or after a step that the hook never saw.
  const std::int64_t step = context.in_step() ? context.step() : context.step() - 1;
  if (!context.has_trigger() || step == last_step_seen_) {
    driver_.begin_validation();
  }
}

void ProfilingHook::on_validation(Context& context) {
  driver_.end_validation(!context.has_trigger());
}

void ProfilingHook::on_epoch_end(Context& /*context*/) {
  driver_.end_epoch();
}

void ProfilingHook::on_exception(Context& context) {
  if (!context.in_step() && context.phase() != kDataPhase) {
    driver_.pause();  // A hook that ends after this one may have thrown in `on_fetch_end`.
  }
}

void ProfilingHook::on_run_end(Context& context) {
  if (context.exception()) {
    profiler_.report_exception();
  }
  driver_.stop();
}

void ProfilingHook::on_hook_begin(Context& /*context*/, const std::string& hook_name) {
  driver_.begin_hook(hook_name);
}

void ProfilingHook::on_hook_end(Context& context, const std::string& hook_name) {
  if (const Duration saving = context.checkpoint_time(); saving > checkpoint_time_) {
    driver_.add_checkpoint_time(saving - checkpoint_time_);
    checkpoint_time_ = saving;
  }
  driver_.end_hook(hook_name);
}

}  // namespace stepscope
