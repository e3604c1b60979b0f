#include <stepscope/hooks/profiling_hook.h>

#include <utility>

#include "base/names.h"

namespace stepscope {

ProfilingHook::ProfilingHook(ProfilingOptions options) : profiler_(std::move(options)) {}

void ProfilingHook::on_run_begin(Context& context) {
  driver_.start(context.step());
}

void ProfilingHook::on_fetch_begin(Context& context) {
  driver_.begin_fetch(context.step());
}

void ProfilingHook::on_fetch_end(Context& context) {
  driver_.end_fetch();
  if (!context.has_batch()) {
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
  driver_.end_phase(context.phase());
}

void ProfilingHook::on_step_end(Context& context) {
  // Every sample of a SystemMonitorHook has this figure.
  if (context.metric("system/process_memory_bytes")) {
    std::map<std::string, double> figures;
    for (const auto& [name, value] : context.metrics()) {
      if (name.starts_with(kSystemPrefix)) {
        figures.emplace(name.substr(kSystemPrefix.size()), value);
      }
    }
    driver_.add_system_sample(context.step(), std::move(figures));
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

void ProfilingHook::on_hook_end(Context& /*context*/, const std::string& hook_name) {
  driver_.end_hook(hook_name);
}

}  // namespace stepscope
