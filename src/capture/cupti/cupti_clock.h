#pragma once

#include <cstdint>
#include <deque>

#include "capture/cupti/cupti_api.h"
#include "model/device_records.h"

namespace stepscope::detail {

std::int64_t events_clock_ns();

/// True once another client has registered a clock. LibTorch's profiler does whenever it starts,
/// and that is all the sign it gives in the releases that do not subscribe.
bool has_foreign_clock(const CuptiApi& api);

/// Converts CUPTI's own times to the events' clock, by reading both now and then.
///
/// CUPTI could be given our clock instead. But it may ignore that for a context that exists
/// already, cannot take it back, and then spoils the first kernels of the next client.
class CuptiClock {
 public:
  explicit CuptiClock(const CuptiApi& api);

  /// Work that cannot have run between our start and now becomes untimed. Such a call is dropped.
  void convert(DeviceRecords& records);

 private:
  struct Reading {
    std::int64_t cupti_ns = 0;
    std::int64_t events_ns = 0;

    [[nodiscard]] std::int64_t offset_ns() const { return events_ns - cupti_ns; }
  };

  [[nodiscard]] Reading read() const;
  [[nodiscard]] std::int64_t offset_at(std::int64_t cupti_ns) const;
  /// False, changing nothing, if its times are impossible.
  bool move(auto& record) const;

  const CuptiApi* api_;
  std::deque<Reading> readings_;  ///< Never empty.
  std::int64_t start_ns_;
};

}  // namespace stepscope::detail
