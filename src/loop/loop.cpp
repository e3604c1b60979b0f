#include <stepscope/loop.h>

#include <stdexcept>
#include <utility>

#include "loop/run.h"

namespace stepscope {

Loop::Loop(LoopOptions options) : run_(std::make_shared<detail::Run>(std::move(options))) {}

Loop::~Loop() {
  run_->finish();
  try {
    run_->rethrow_hook_error();
  } catch (...) {
    detail::print_exception("a hook", std::current_exception());
  }
}

Guard Loop::step() {
  return run_->begin_step();
}

Guard Loop::phase(std::string_view name) {
  return run_->begin_phase(name);
}

Guard Loop::validation() {
  return run_->begin_validation();
}

void Loop::log(std::string_view name, double value) {
  rethrow_hook_error();
  run_->context().log(name, value);
}

void Loop::count(std::string_view name, double amount) {
  rethrow_hook_error();
  run_->context().count(name, amount);
}

bool Loop::due(const Trigger& trigger) const {
  return trigger(run_->context().steps_done());
}

bool Loop::stop_requested() const {
  return run_->context().stop_requested();
}

void Loop::report_exception(std::exception_ptr exception) noexcept {
  run_->report_exception(std::move(exception));
}

void Loop::report_interruption() noexcept {
  run_->report_interruption();
}

void Loop::report_recovery() noexcept {
  run_->recover();
}

Context& Loop::context() {
  return run_->context();
}

void Loop::finish() {
  if (run_->inside_hook()) {
    throw std::logic_error(
        "stepscope: a hook called Loop::finish(); call Context::request_stop() instead");
  }
  run_->finish();
  rethrow_hook_error();
}

bool Loop::finished() const {
  return run_->finished();
}

void Loop::add_hook(std::shared_ptr<Hook> hook, HookOptions options) {
  run_->add(std::move(hook), std::move(options));
}

void Loop::rethrow_hook_error() {
  run_->rethrow_hook_error();
}

}  // namespace stepscope
