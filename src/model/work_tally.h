#pragma once

#include <stepscope/peak.h>

#include <cmath>
#include <cstdint>
#include <optional>

#include "model/profile_data.h"

namespace stepscope::detail {

/// What all of an entry's calls did; nothing if they have no formula. A folded key has only the
/// mean of a call, so its product is rounded back to the whole number that the calls added up to.
inline Work work_of_calls(const StatisticsEntry& entry) {
  const auto calls = static_cast<double>(entry.statistics.count);
  const Work one = entry.key->work.value_or(Work{});
  return {.flops = std::round(calls * one.flops), .bytes = std::round(calls * one.bytes)};
}

/// Adds up the calls whose work was counted.
class WorkTally {
 public:
  void add(const StatisticsEntry& entry) {
    if (const std::optional<Work>& work = entry.key->work) {
      const Work all = work_of_calls(entry);
      calls_ += entry.statistics.count;
      flops_ += all.flops;
      bytes_ += all.bytes;
      knows_bytes_ = knows_bytes_ && (work->bytes > 0 || work->flops == 0);
      knows_time_ = knows_time_ && (entry.device_ns.total > 0 || !entry.key->off_host);
      time_ns_ += entry.device_ns.total > 0 ? entry.device_ns.total : entry.statistics.total_ns;
    }
  }

  [[nodiscard]] std::int64_t calls() const { return calls_; }
  [[nodiscard]] std::optional<double> flops() const { return known(calls_ > 0, flops_); }
  [[nodiscard]] std::optional<double> bytes() const {
    return known(knows_bytes_ && bytes_ > 0, bytes_);
  }
  /// On the device, if that is where the work ran.
  [[nodiscard]] std::optional<double> time_us() const {
    return known(knows_time_, to_microseconds(time_ns_));
  }
  [[nodiscard]] std::optional<double> flops_per_second() const {
    return ratio(flops(), time_us().value_or(0) / 1e6);
  }
  [[nodiscard]] std::optional<double> intensity() const {
    return ratio(flops(), bytes().value_or(0));
  }
  [[nodiscard]] std::optional<double> share_of(const Peak& peak) const {
    return ratio(flops_per_second(), peak.flops_per_second);
  }

 private:
  static std::optional<double> known(bool is_known, double figure) {
    return is_known ? std::optional(figure) : std::nullopt;
  }
  static std::optional<double> ratio(std::optional<double> part, double whole) {
    return part && whole > 0 ? std::optional(*part / whole) : std::nullopt;
  }

  std::int64_t calls_ = 0;
  double flops_ = 0;
  double bytes_ = 0;
  std::int64_t time_ns_ = 0;
  bool knows_bytes_ = true;
  bool knows_time_ = true;
};

/// The FLOPs of a profile's rows, and how much of them the formulas cover.
struct WorkTotals {
  double flops = 0;
  double backward_flops = 0;
  double counted_share = 0;  ///< Of the time in operators.
  bool is_partial = false;   ///< Calls past `max_keys` may be missing.
};

WorkTotals total_work(const ProfileData& data, Included included = {});

}  // namespace stepscope::detail
