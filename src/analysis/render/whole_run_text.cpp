#include "analysis/render/whole_run_text.h"

#include <algorithm>

#include "analysis/findings/evidence.h"
#include "base/names.h"
#include "base/text.h"
#include "model/key.h"

namespace stepscope::detail {
namespace {

/// "0.125", "12.5", "12500".
std::string spoken_rate(double rate) {
  return rate < 100 ? format_number(rate, 3) : format_fixed(rate, 0);
}

/// "1.50 TFLOP/s".
std::string spoken_flops(double flops_per_second) {
  return format_large(flops_per_second) + (flops_per_second < 1000 ? " " : "") + "FLOP/s";
}

/// With this much uncounted, the true figure may be many times as high.
std::string bound_of(const Throughput& throughput) {
  return throughput.uncounted_share > 1.0 / 3 ? "at least " : "";
}

std::string spoken_mfu(const Throughput& throughput) {
  return bound_of(throughput) + format_fixed(100 * throughput.mfu.value_or(0), 1) + '%';
}

std::string rates_line(const RankAnalysis& rank) {
  if (!rank.throughput) {
    return "";
  }
  std::vector<std::string> rates;
  for (const auto& [name, rate] : rank.throughput->per_second) {
    rates.insert(name == kStepsName ? rates.begin() : rates.end(),
                 spoken_rate(rate) + ' ' + spoken_text(name) + "/s");
  }
  return "Throughput: " + listed(rates);
}

}  // namespace

std::string step_time_line(const RankAnalysis& rank, const std::string& title) {
  if (!rank.step_times) {
    return "";
  }
  const StepTimeSummary& times = *rank.step_times;
  return title + ": median " + spoken_us(times.p50) + ", mean " + spoken_us(times.mean) + ", p95 " +
         spoken_us(times.p95) + ", p99 " + spoken_us(times.p99) + ", max " + spoken_us(times.max);
}

std::string other_times_line(const RankAnalysis& rank) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, double time_us, const std::string& detail = {}) {
    if (time_us > 0) {
      parts.push_back(std::string(name) + ' ' + spoken_us(time_us) + detail);
    }
  };
  const auto times = [](const Occurrences& each) {
    return each.count > 0 ? " (" + counted(each.count, "time") + ")" : "";
  };
  const WallTime wall =
      rank.wall_time.value_or(WallTime{.setup_us = rank.setup_us,
                                       .validation_us = rank.validation.time_us,
                                       .checkpoints_us = rank.checkpoints.time_us});
  add(name_of(Outside::setup), wall.setup_us);
  add("compiling", wall.compiling_us);
  add(kValidationName, wall.validation_us, times(rank.validation));
  add(kCheckpointPhase, wall.checkpoints_us, times(rank.checkpoints));
  add("stalls", wall.stalls_us);
  // Only `stepscope run` can tell these two apart.
  const double teardown_us = std::min(rank.teardown_us, wall.other_us);
  add(teardown_us > 0 ? name_of(Outside::between_steps) : "outside steps",
      teardown_us > 0 ? std::min(rank.between_steps_us, wall.other_us - teardown_us)
                      : wall.other_us);
  add(name_of(Outside::teardown), teardown_us);
  std::string line = parts.empty() ? "" : "Other time, in all: " + listed(parts);
  if (rank.wall_time) {
    line.insert(0, "Training took " + spoken_us(wall.training_us) + " of " +
                       spoken_us(wall.total_us) + " (" +
                       spoken_share(wall.training_us, wall.total_us) + "). ");
  }
  return line;
}

std::string brief_throughput_line(const RankAnalysis& rank) {
  const Throughput throughput = rank.throughput.value_or(Throughput());
  return rates_line(rank) + (throughput.mfu ? ", MFU " + spoken_mfu(throughput) : "");
}

std::string throughput_line(const RankAnalysis& rank) {
  std::string line = rates_line(rank);
  const Throughput throughput = rank.throughput.value_or(Throughput());
  if (throughput.flops_per_second) {
    line += ", " + bound_of(throughput) + spoken_flops(*throughput.flops_per_second);
    if (throughput.mfu) {
      line += ". MFU is " + spoken_mfu(throughput) + " of " +
              spoken_flops(throughput.peak_flops_per_second.value_or(0)) + " (" +
              printable(throughput.peak_source) + ")";
    }
    line += ". " + spoken_share(throughput.uncounted_share.value_or(0), 1) +
            " of operator time has no FLOP formula" +
            (throughput.mfu ? "." : "; for MFU, give --peak-flops.");
  }
  return line;
}

std::vector<std::string> whole_run_lines(const RankAnalysis& rank) {
  std::vector<std::string> lines{
      rank.step_rule.empty() ? "" : "A step is " + printable(rank.step_rule) + '.',
      step_time_line(rank), throughput_line(rank), other_times_line(rank)};
  std::erase(lines, "");
  return lines;
}

}  // namespace stepscope::detail
