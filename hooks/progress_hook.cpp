#include <stepscope/hooks/progress_hook.h>

#include <stepscope/require.h>
#include <stepscope/text.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/names.h"

namespace stepscope {
namespace {

constexpr std::size_t kMostRemembered = 256;
constexpr std::size_t kWidestBar = 30;
constexpr std::size_t kNarrowestBar = 5;
constexpr double kDecay = 0.8;

std::string clock_text(double seconds) {
  const std::int64_t whole = std::llround(std::min(seconds, 1e12));
  const auto padded = [](std::int64_t part) { return std::to_string(100 + part % 60).substr(1); };
  return (whole >= 3600 ? std::to_string(whole / 3600) + ':' + padded(whole / 60)
                        : std::to_string(whole / 60)) +
         ':' + padded(whole);
}

std::string rate_text(double rate) {
  const double shown = rate >= 1 ? rate : 1 / rate;
  return (shown >= 100 ? std::to_string(std::llround(shown)) : format_number(shown, 3)) +
         (rate >= 1 ? " steps/s" : " s/step");
}

/// Takes what room the figures leave.
std::string drawn_bar(double fraction, std::size_t columns, std::size_t used) {
  const std::size_t cells =
      std::clamp(columns - std::min(columns, used + 4), kNarrowestBar, kWidestBar);
  std::string bar(static_cast<std::size_t>(fraction * static_cast<double>(cells)), '#');
  bar.resize(cells, '.');
  return '[' + bar + "] ";
}

}  // namespace

ProgressHook::ProgressHook(ProgressOptions options) : options_(std::move(options)) {
  require_at_least("ProgressOptions::total_steps", options_.total_steps.value_or(1), 1);
  require_at_least("ProgressOptions::steps_per_epoch", options_.steps_per_epoch.value_or(1), 1);
  require_at_least("ProgressOptions::interval", options_.interval.value_or(Duration{}).count(), 0);
  if (options_.total_steps && options_.steps_per_epoch) {
    throw std::invalid_argument(
        "stepscope: a bar is for the run or for an epoch; set total_steps or steps_per_epoch");
  }
}

void ProgressHook::on_run_begin(Context& context) {
  options_.console.open();
  has_seen_epoch_ = false;
  latest_.clear();
  previous_epoch_length_.reset();
  begin_bar(context, {.label = "step ", .length = options_.total_steps});
}

void ProgressHook::on_epoch_begin(Context& context) {
  has_seen_epoch_ = true;
  const std::string label = "epoch " + std::to_string(context.epoch()) + "  ";
  if (options_.total_steps) {
    bar_.label = label;
    return;
  }
  show(context, true);
  const auto length = options_.steps_per_epoch ? options_.steps_per_epoch : context.epoch_length();
  begin_bar(context, {.label = label,
                      .length = length ? length : previous_epoch_length_,
                      .steps_before = context.step() - context.position().batches_done});
}

void ProgressHook::on_step_end(Context& context) {
  if (options_.steps_per_epoch && !has_seen_epoch_) {
    options_.console.say_once(
        "epochs",
        "ProgressHook has steps_per_epoch, but these steps are in no epoch; set total_steps");
  }
  if (latest_.size() > kMostRemembered) {
    latest_.clear();
  }
  for (const auto& [metric, value] :
       options_.metrics.empty() ? context.logged_metrics() : context.metrics()) {
    latest_[metric] = value;
  }
  if (context.run_duration() >= bar_.due) {
    show(context, false);
  }
}

void ProgressHook::on_validation(Context& context) {
  if (const std::string metrics = listed(context.metrics()); !metrics.empty()) {
    options_.console.print("validation at " + std::to_string(context.steps_done()) + " steps" +
                           metrics + '\n');
  }
}

void ProgressHook::on_epoch_end(Context& context) {
  if (!options_.total_steps) {
    show(context, true);
    previous_epoch_length_ = context.step() - bar_.steps_before;
    begin_bar(context, {.label = "step "});
  }
}

void ProgressHook::on_run_end(Context& context) {
  show(context, true);
}

void ProgressHook::begin_bar(const Context& context, Bar bar) {
  bar_ = std::move(bar);
  bar_.start = bar_.shown = {.steps = context.steps_done(), .time = context.run_duration()};
}

void ProgressHook::show(const Context& context, bool is_last) {
  const Moment now{.steps = context.steps_done(), .time = context.run_duration()};
  if (now.steps == bar_.start.steps) {
    return;
  }
  // The last line has the whole bar's rate.
  const Moment since = is_last ? bar_.start : std::exchange(bar_.shown, now);
  const double kept = is_last ? 0 : kDecay;
  bar_.recent_steps = kept * bar_.recent_steps + static_cast<double>(now.steps - since.steps);
  bar_.recent_seconds = kept * bar_.recent_seconds + (now.time - since.time).count();
  const double rate = bar_.recent_seconds > 0 ? bar_.recent_steps / bar_.recent_seconds : 0;

  const std::int64_t done = now.steps - bar_.steps_before;
  const std::int64_t length = bar_.length.value_or(0);
  const bool has_end = done <= length;
  std::string text = std::to_string(done);
  if (has_end) {
    text += '/' + std::to_string(length) + "  " + std::to_string(100 * done / length) + '%';
  }
  text += rate > 0 ? "  " + rate_text(rate) : "";
  text += has_end && !is_last && rate > 0
              ? "  " + clock_text(static_cast<double>(length - done) / rate) + " left"
              : "  in " + clock_text((now.time - bar_.start.time).count());
  text += listed(latest_);

  const std::size_t columns = options_.console.columns();
  bar_.due = now.time + options_.interval.value_or(Duration(columns > 0 ? 0.1 : 10));
  if (columns == 0) {
    options_.console.print(bar_.label + text + '\n');
    return;
  }
  if (has_end) {
    text.insert(0, drawn_bar(static_cast<double>(done) / static_cast<double>(length), columns,
                             bar_.label.size() + text.size()));
  }
  // A line that fills the last column would wrap.
  options_.console.print(shortened(bar_.label + text, columns - 1) + (is_last ? "\n" : ""));
}

std::string ProgressHook::listed(const std::map<std::string, double>& metrics) const {
  std::string text;
  for (const auto& [metric, value] : metrics) {
    if (options_.metrics.empty()
            ? !metric.starts_with(kSystemPrefix)
            : std::ranges::find(options_.metrics, metric) != options_.metrics.end()) {
      text += "  " + printable(metric) + ' ' + format_number(value, 4);
    }
  }
  return text;
}

}  // namespace stepscope
