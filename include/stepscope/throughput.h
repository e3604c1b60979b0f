#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

// The parts of an `Analysis` that say how fast a run trains. docs/throughput.md defines them.

namespace stepscope {

struct Throughput {
  /// "steps", and each name that was counted. They cover every step, recorded or not.
  std::map<std::string, double> per_second{};
  std::optional<double> flops_per_second{};  ///< None if FLOPs were not counted.
  std::optional<double> mfu{};               ///< A fraction of the peak. None with no peak.
  std::optional<double> peak_flops_per_second{};
  std::string peak_source{};  ///< "given", or a GPU and a type, as in "NVIDIA L4, bfloat16".
  /// Of the time in operators, the part in those that have no formula for their FLOPs.
  std::optional<double> uncounted_share{};
};

/// The parts add up to `total_us`.
struct WallTime {
  double total_us = 0;
  double training_us = 0;
  double setup_us = 0;
  double compiling_us = 0;
  double validation_us = 0;
  double checkpoints_us = 0;
  double stalls_us = 0;
  double other_us = 0;
};

/// The mean loss from this step up to the next point's.
struct LossPoint {
  std::int64_t step = 0;
  double loss = 0;
};

}  // namespace stepscope
