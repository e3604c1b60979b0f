// The part of a session, and of its sources, that starts, reads and checks a device's recording.

#include <string>

#include "base/text.h"
#include "capture/session/session.h"

namespace stepscope::detail {

bool Session::tend_device() {
  if (!is_running()) {
    return false;
  }
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return !lock || (running_ && sources_.tend_device());
}

bool Sources::tend_device() {
  if (observing_) {
    attempt([&] { look_for_device(false); });
  }
  poll_device();
  return device_.is_looking();
}

void Sources::poll_device() {
  if (device_.is_on()) {
    attempt([&] {
      device_.poll(recorder_);
      check_device();
    });
  }
}

void Sources::wait_for_device() {
  if (recorder_.waits_for_device()) {
    attempt([&] { device_.drain(recorder_); });
  }
  if (device_.is_on()) {
    recorder_.catch_up();
    attempt([&] { check_device(); });
  }
}

void Sources::look_for_device(bool at_boundary) {
  if (!device_.look(at_boundary)) {
    return;
  }
  recorder_.expect_device_records(true);
  engine_->join_collector();
  run_.records_device = true;
  if (device_.has_memory() && inventory_) {
    run_.has_device_memory = true;
    inventory_.emplace(models_, true);
  }
  if (observing_) {
    device_.set_collecting(collecting_ && !skipping_);
  }
  if (recorder_.recorded_steps() > 0) {
    device_.tell("CUDA is recorded only after the first " +
                 counted(recorder_.recorded_steps(), "step") + ", when it was found to be in use");
  }
}

void Sources::check_device() {
  std::string cause = device_.failure();
  if (cause.empty()) {
    cause = recorder_.device_failure();
  }
  if (!cause.empty()) {
    recorder_.stop_expecting_device_records();
    engine_->leave_device();
    run_.records_device = false;
    device_.step_aside(cause, recorder_.recorded_steps());
  }
}

}  // namespace stepscope::detail
