#include <stepscope/hooks/flight_recorder_hook.h>

#include <stepscope/text.h>

#include <cmath>
#include <exception>
#include <string_view>

#include "base/names.h"
#include "capture/flight/memory_failure.h"
#include "flight/wording.h"

namespace stepscope {
namespace {

using Span = FlightRecorder::Span;

constexpr std::string_view kValidation = "validation";

std::string first_line_of(const std::exception_ptr& exception) {
  constexpr std::size_t kWidest = 300;
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    return shortened(printable(message.substr(0, message.find('\n'))), kWidest);
  } catch (...) {
    return "it is not a std::exception";
  }
}

std::string as_sentence(std::string text) {
  return text.ends_with('.') ? std::move(text) : std::move(text) + ".";
}

std::string where(const Context& context) {
  const std::string step = std::to_string(context.step());
  if (context.in_step()) {
    return (context.in_validation() ? "in the validation pass of step " : "in step ") + step;
  }
  return (context.in_validation() ? "in the validation pass before step " : "before step ") + step;
}

}  // namespace

// NOLINTNEXTLINE(modernize-pass-by-value): it is made once for a run.
FlightRecorderHook::FlightRecorderHook(const FlightRecorderOptions& options) : options_(options) {}

FlightRecorderHook::Watch FlightRecorderHook::fresh_watch() const {
  const IncidentLimit limit(options_.min_interval);
  return {.norm = {options_.slow_factor, options_.min_extra_time},
          .slow_steps = limit,
          .metrics = limit,
          .exceptions = limit,
          .memory_failures = limit};
}

Incident FlightRecorderHook::save(const std::string& reason) {
  return recorder_.save(IncidentKind::requested,
                        as_sentence("Saved on request" + (reason.empty() ? "" : ": " + reason)));
}

std::int64_t FlightRecorderHook::skipped_incidents() const {
  return watch_.slow_steps.refused() + watch_.metrics.refused() + watch_.exceptions.refused() +
         watch_.memory_failures.refused();
}

void FlightRecorderHook::on_run_begin(Context& /*context*/) {
  options_.console.open();
  recorder_.start();
  watch_ = fresh_watch();
}

void FlightRecorderHook::on_fetch_begin(Context& context) {
  recorder_.begin_step(context.step());
  recorder_.begin_span(Span::phase, kDataPhase);
}

void FlightRecorderHook::on_fetch_end(Context& context) {
  recorder_.end_span(Span::phase, kDataPhase);
  if (!context.has_batch()) {
    recorder_.cancel_step();
  }
}

void FlightRecorderHook::on_step_begin(Context& context) {
  recorder_.begin_step(context.step());
}

void FlightRecorderHook::on_phase_begin(Context& context) {
  recorder_.begin_span(Span::phase, context.phase());
}

void FlightRecorderHook::on_phase_end(Context& context) {
  recorder_.end_span(Span::phase, context.phase());
}

void FlightRecorderHook::on_step_end(Context& context) {
  const Duration time = recorder_.end_step();
  // A step that an exception cut short says nothing of the norm.
  const std::optional<Duration> norm = context.failing() ? std::nullopt : watch_.norm.add(time);
  if (norm && watch_.slow_steps.admits(context.run_duration(), (time - *norm).count())) {
    recorder_.report(IncidentKind::slow_step, detail::slow_step_cause(context.step(), time, *norm));
  }
  check_metrics(context, watch_.non_finite_in_steps);
  if (recorder_.take_signal()) {
    recorder_.report(IncidentKind::requested, "Saved on a signal.");
  }
  announce_incidents();
}

void FlightRecorderHook::on_validation_begin(Context& /*context*/) {
  recorder_.begin_span(Span::validation, kValidation);
}

void FlightRecorderHook::on_validation(Context& context) {
  recorder_.end_span(Span::validation, kValidation);
  check_metrics(context, watch_.non_finite_in_passes);
}

void FlightRecorderHook::on_exception(Context& context) {
  if (!context.in_step() && context.phase() != kDataPhase) {
    recorder_.cancel_step();  // A hook that ends after this one may have thrown in `on_fetch_end`.
  }
  const std::exception_ptr exception = context.exception();
  recorder_.set_failure(exception ? first_line_of(exception) : "an exception");
  if (std::optional<MemoryFailure> failure = detail::memory_failure_in(exception)) {
    if (watch_.memory_failures.admits(context.run_duration())) {
      add_details(*failure, exception);
      recorder_.report_out_of_memory(*failure, where(context));
    }
  } else if (watch_.exceptions.admits(context.run_duration())) {
    recorder_.report(IncidentKind::exception,
                     as_sentence("An exception passed " + where(context) +
                                 (exception ? ": " + first_line_of(exception) : "")));
  }
}

void FlightRecorderHook::on_run_end(Context& context) {
  if (!context.exception() && !context.failing()) {
    recorder_.set_failure(std::nullopt);
  }
  try {
    recorder_.stop();
  } catch (...) {
    announce_incidents();
    throw;
  }
  announce_incidents();
  if (const std::int64_t skipped = skipped_incidents(); skipped > 0) {
    options_.console.say("incidents within min_interval of another, and so not saved: " +
                         std::to_string(skipped));
  }
}

void FlightRecorderHook::on_hook_begin(Context& /*context*/, const std::string& hook_name) {
  recorder_.begin_span(Span::hook, hook_name);
}

void FlightRecorderHook::on_hook_end(Context& /*context*/, const std::string& hook_name) {
  recorder_.end_span(Span::hook, hook_name);
}

/// Only the turn is an incident: a loss that has become NaN stays so.
void FlightRecorderHook::check_metrics(const Context& context, std::set<std::string>& non_finite) {
  std::string cause;
  for (const auto& [metric, value] : context.logged_metrics()) {
    if (std::isfinite(value)) {
      non_finite.erase(metric);
    } else if (non_finite.insert(metric).second && cause.empty()) {
      cause = "The metric \"" + printable(metric) + "\" turned " + format_number(value) + " " +
              where(context) + ".";
    }
  }
  if (!cause.empty() && watch_.metrics.admits(context.run_duration())) {
    recorder_.report(IncidentKind::non_finite_metric, cause);
  }
}

void FlightRecorderHook::announce_incidents() {
  for (const Incident& incident : recorder_.take_new_incidents()) {
    options_.console.say(incident.reason + " See " + incident.path.string());
  }
}

}  // namespace stepscope
