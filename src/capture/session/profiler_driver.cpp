#include <stepscope/profiler_driver.h>

#include "base/names.h"
#include "capture/session/session.h"

namespace stepscope {

using detail::RangeKind;

namespace {

std::int64_t nanoseconds_in(std::chrono::duration<double> time) {
  return round<std::chrono::nanoseconds>(time).count();
}

}  // namespace

void ProfilerDriver::start(std::int64_t first_step) {
  session_ = profiler_->start_session(true, first_step);
}

void ProfilerDriver::stop() {
  if (session_ && session_->is_running()) {
    profiler_->stop();
  }
}

void ProfilerDriver::begin_fetch(std::int64_t step) {
  if (session_) {
    session_->begin_step(step, true);
    begin_phase(kDataPhase);
  }
}

void ProfilerDriver::add_system_sample(std::int64_t step, std::map<std::string, double> figures) {
  if (session_) {
    session_->add_system_sample({.step = step, .figures = std::move(figures)});
  }
}

void ProfilerDriver::add_figures(const StepFigures& figures) {
  if (session_) {
    session_->add_figures(figures);
  }
}

void ProfilerDriver::add_checkpoint_time(std::chrono::duration<double> time) {
  if (session_) {
    session_->add_hook_checkpoint(nanoseconds_in(time));
  }
}

std::map<std::string, double> ProfilerDriver::metrics_of(std::chrono::duration<double> time,
                                                         const StepFigures& figures) const {
  detail::StepSums step{.steps = 1, .time_ns = nanoseconds_in(time)};
  if (figures.data_wait) {
    step.data_wait_ns = nanoseconds_in(*figures.data_wait);
  }
  for (const Count& count : figures.counts) {
    step.counts.add(count.name, count.amount);
  }
  return session_ ? session_->metrics_of(step) : std::map<std::string, double>();
}

void ProfilerDriver::end_fetch() {
  end_phase(kDataPhase);
}

void ProfilerDriver::begin_step(std::int64_t step) {
  if (session_) {
    session_->begin_step(step, false);
  }
}

void ProfilerDriver::end_step(bool next_follows) {
  if (session_ && session_->end_step(next_follows)) {
    profiler_->announce_cycle(*session_);
  }
}

void ProfilerDriver::pause() {
  if (session_) {
    session_->pause();
  }
}

void ProfilerDriver::end_epoch() {
  if (session_) {
    session_->end_epoch();
  }
}

void ProfilerDriver::begin_phase(std::string_view name) {
  if (session_) {
    session_->begin_span(RangeKind::phase, name);
  }
}

void ProfilerDriver::end_phase(std::string_view name) {
  if (session_) {
    session_->end_span(RangeKind::phase, name);
  }
}

void ProfilerDriver::begin_hook(std::string_view name) {
  if (session_) {
    session_->begin_span(RangeKind::hook, name);
  }
}

void ProfilerDriver::end_hook(std::string_view name) {
  if (session_) {
    session_->end_span(RangeKind::hook, name);
  }
}

void ProfilerDriver::begin_validation() {
  if (session_) {
    session_->begin_validation();
  }
}

void ProfilerDriver::end_validation(bool next_follows) {
  if (session_) {
    session_->end_validation(next_follows);
  }
}

}  // namespace stepscope
