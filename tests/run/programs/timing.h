#pragma once

// The programs' own clocks, against which the profiler's figures are checked.

#include <nlohmann/json.hpp>

#include <chrono>
#include <map>
#include <string>
#include <utility>

class Stopwatch {
 public:
  /// Microseconds since the previous lap, or since construction.
  double lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double, std::micro>(now - std::exchange(last_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

/// Divides a training run's time. Each `end_` call accounts for the time since the previous call.
class TrainingTimes {
 public:
  void end_setup() { setup_us_ = watch_.lap(); }

  void end_phase(const std::string& name) {
    const double time_us = watch_.lap();
    phases_us_[name] += time_us;
    steps_us_ += time_us;
  }

  /// For work that is part of the step, but of no phase.
  void end_other_work() { steps_us_ += watch_.lap(); }

  void end_step() {
    end_other_work();
    ++steps_;
  }

  void end_validation() {
    validation_us_ += watch_.lap();
    ++validation_passes_;
  }

  void end_checkpoint() {
    checkpoint_us_ += watch_.lap();
    ++checkpoints_;
  }

  [[nodiscard]] nlohmann::json summary() const {
    nlohmann::json result{
        {"steps", steps_}, {"step_us", steps_us_ / steps_}, {"setup_us", setup_us_}};
    for (const auto& [name, time_us] : phases_us_) {
      result["phases_us"][name] = time_us / steps_;
    }
    if (validation_passes_ > 0) {
      result["validation_passes"] = validation_passes_;
      result["validation_us"] = validation_us_;
    }
    if (checkpoints_ > 0) {
      result["checkpoints"] = checkpoints_;
      result["checkpoint_us"] = checkpoint_us_;
    }
    return result;
  }

 private:
  Stopwatch watch_;
  std::map<std::string, double> phases_us_;
  double setup_us_ = 0;
  double steps_us_ = 0;
  double validation_us_ = 0;
  double checkpoint_us_ = 0;
  int steps_ = 0;
  int validation_passes_ = 0;
  int checkpoints_ = 0;
};
