#pragma once

#include <cstdint>
#include <optional>

#include "flight/stall_rules.h"

namespace stepscope::detail {

/// Finds out from outside whether the program is getting anywhere. Our own threads do not count.
class ActivityMeter {
 public:
  /// What has happened since the last call. The first call after `rest` finds nothing.
  Liveliness look(std::int64_t loop_thread, std::int64_t elapsed_ns);
  /// Until the next look, operators pay nothing.
  void rest();

 private:
  struct Reading {
    std::int64_t loop_cpu_ns = 0;
    std::int64_t loop_queued_ns = 0;
    std::int64_t cpu_ns = 0;
    std::int64_t symbols_ns = 0;
    std::int64_t loop_written = 0;
    std::int64_t loop_bytes = 0;
    std::int64_t bytes = 0;
    std::uint64_t collectives = 0;
    std::optional<std::int64_t> children_cpu_ns{};  ///< It is read only if nothing else stirs.
  };

  static Reading read(std::int64_t loop_thread);

  std::optional<Reading> last_;
  std::int64_t most_resident_ = 0;
};

/// Some thread waits for a connection, input or a child, as a server or a launcher does.
bool any_thread_waits_for_outside();

}  // namespace stepscope::detail
