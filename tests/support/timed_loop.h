#pragma once

#include <stepscope/core.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace test {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A loop whose time passes only when a test says so, with a place for hooks to print.
struct TimedLoop {
  using Metrics = std::map<std::string, double>;

  explicit TimedLoop(std::int64_t first_step = 0)
      : loop({.first_step = first_step, .clock = [this] { return now; }}) {}

  void step(const Metrics& metrics = {}, std::chrono::nanoseconds time = {}) {
    const auto guard = loop.step();
    now += time;
    log(metrics);
  }
  void validate(const Metrics& metrics) {
    auto pass = loop.validation();
    log(metrics);
    pass.end();
    loop.rethrow_hook_error();
  }
  /// One step of a second for each loss.
  void epoch(const std::vector<double>& losses) {
    for (const double loss : loop.epoch(losses)) {
      now += std::chrono::seconds(1);
      loop.log("loss", loss);
    }
  }
  void log(const Metrics& metrics) {
    for (const auto& [name, value] : metrics) {
      loop.log(name, value);
    }
  }

  std::chrono::nanoseconds now{};
  std::ostringstream console;
  stepscope::Loop loop;
};

}  // namespace test
