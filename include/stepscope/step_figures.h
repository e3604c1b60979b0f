#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

namespace stepscope {

/// A quantity that adds up within a step, such as its tokens.
struct Count {
  std::string name{};
  double amount = 0;
};

/// What a loop knows of a step, whether or not its operators are recorded.
struct StepFigures {
  std::span<const Count> counts{};
  std::optional<std::chrono::duration<double>> data_wait{};
  std::optional<double> loss{};
};

}  // namespace stepscope
