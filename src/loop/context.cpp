#include <stepscope/context.h>

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "loop/counts.h"
#include "loop/run.h"

namespace stepscope {

using detail::Run;

std::int64_t Context::step() const {
  return run_->step_;
}

std::int64_t Context::steps_done() const {
  return step() + (in_step() ? 1 : 0);
}

std::int64_t Context::epoch() const {
  return run_->epoch_;
}

std::optional<std::int64_t> Context::epoch_length() const {
  return run_->epoch_length_ ? run_->epoch_length_() : std::nullopt;
}

LoopPosition Context::position() const {
  return {.steps_done = steps_done(),
          .epoch = run_->resume_epoch_,
          .batches_done = run_->batches_done_};
}

const std::string& Context::training_id() const {
  return run_->training_id_;
}

bool Context::has_inherited_id() const {
  return run_->has_inherited_id_;
}

const HookState& Context::hook_state() const {
  return run_->hook_state_;
}

HookState::mapped_type Context::hook_state(const std::string& owner) const {
  const auto found = run_->hook_state_.find(owner);
  return found != run_->hook_state_.end() ? found->second : HookState::mapped_type();
}

void Context::set_hook_state(const std::string& owner, HookState::mapped_type numbers) {
  run_->hook_state_[owner] = std::move(numbers);
  for (const std::function<void()>& listener : run_->hook_state_listeners_) {
    listener();
  }
}

void Context::listen_to_hook_state(std::function<void()> listener) {
  run_->hook_state_listeners_.push_back(std::move(listener));
}

std::string Context::phase() const {
  const Run::Frame* part = run_->innermost_part();
  return part != nullptr ? part->name : std::string();
}

bool Context::in_step() const {
  return run_->innermost(Run::Kind::step) != nullptr;
}

bool Context::has_batch() const {
  return run_->has_batch_ && !run_->hooks_.has_error();
}

bool Context::in_validation() const {
  return run_->innermost(Run::Kind::validation) != nullptr;
}

std::optional<double> Context::metric(std::string_view name) const {
  if (const auto mean = (in_validation() ? run_->pass_metrics_ : run_->step_metrics_).mean(name)) {
    return mean;
  }
  const std::span<const Count> counted = counts();
  if (const auto count = std::ranges::find(counted, name, &Count::name); count != counted.end()) {
    return count->amount;
  }
  if (!name.starts_with(kOwnMetricPrefix)) {
    return std::nullopt;
  }
  const std::map<std::string, double> own = run_->metrics_of_sources();
  const auto found = own.find(std::string(name));
  return found != own.end() ? std::optional(found->second) : std::nullopt;
}

std::map<std::string, double> Context::metrics() const {
  std::map<std::string, double> all = logged_metrics();
  for (const Count& count : counts()) {
    all.try_emplace(count.name, count.amount);
  }
  all.merge(run_->metrics_of_sources());
  return all;
}

std::map<std::string, double> Context::logged_metrics() const {
  return (in_validation() ? run_->pass_metrics_ : run_->step_metrics_).means();
}

std::map<std::string, double> Context::waiting_metrics() const {
  return run_->step_metrics_.means_since(steps_done());
}

void Context::log(std::string_view name, double value) {
  if (in_validation()) {
    run_->pass_metrics_.log(name, value, run_->passes_);
  } else {
    run_->step_metrics_.log(name, value, run_->step_);
  }
}

void Context::count(std::string_view name, double amount) {
  std::vector<Count>& of_step = in_step() ? run_->step_counts_ : run_->waiting_counts_;
  detail::add_count(in_validation() ? run_->pass_counts_ : of_step, name, amount);
}

std::span<const Count> Context::counts() const {
  return in_validation() ? run_->pass_counts_ : run_->step_counts_;
}

void Context::add_metric_source(
    std::function<std::map<std::string, double>(const Context&)> source) {
  run_->metric_sources_.push_back(std::move(source));
}

void Context::add_checkpoint_time(Duration time) {
  run_->checkpoint_time_ += time;
}

Duration Context::checkpoint_time() const {
  return run_->checkpoint_time_;
}

Duration Context::run_duration() const {
  const Run::Frame* run = run_->innermost(Run::Kind::run);
  return run != nullptr ? run_->ledger_.now() - run->began : run_->finished_duration_;
}

StepTimes Context::step_times() const {
  return run_->ledger_.times();
}

Duration Context::phase_duration() const {
  const Run::Frame* part = run_->innermost_part();
  return part != nullptr ? Duration(run_->ledger_.now() - part->began) : Duration{};
}

std::exception_ptr Context::exception() const {
  return run_->exception_;
}

bool Context::failing() const {
  return run_->exception_announced_ || run_->interrupted_ || run_->hooks_.has_error();
}

StepOutcome Context::step_outcome() const {
  return run_->step_outcome_;
}

void Context::request_stop() {
  run_->stop_requested_ = true;
}

bool Context::stop_requested() const {
  return run_->stop_requested_;
}

bool Context::has_trigger() const {
  return run_->hooks_.running_has_trigger();
}

}  // namespace stepscope
