#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "accounting/batch.h"
#include "accounting/device_join.h"
#include "capture/recorder/log_block.h"

namespace stepscope::detail {

struct LoggedRun {
  std::shared_ptr<LogBlock> block;
  std::span<EventRecord> records;
};

/// What a thread recorded beside ranges and allocations.
struct ThreadExtras {
  std::vector<EventRecord> frames{};  ///< Python's, which are events but no calls.
  std::vector<HeldKey> keys{};        ///< Held until this, and so all before it, is accounted for.
  std::size_t new_key_bytes = 0;      ///< Of keys that the events may be the last to hold.
};

struct ThreadCut {
  std::shared_ptr<const ThreadInfo> thread{};
  std::vector<LoggedRun> runs{};
  /// A free has negative bytes, or 0 if its source does not know the size.
  std::vector<AllocationRecord> allocations{};
  ThreadExtras extras{};
  bool has_exited = false;
};

/// Until a fetch returns, nobody knows whether it starts a step. So what is recorded meanwhile is
/// on trial, and is kept or discarded as a whole. Under `stepscope run` a trial may also be kept as
/// what ran outside steps.
enum class Verdict : std::uint8_t { kept, on_trial, discarded };

/// When and why the threads' logs were cut.
struct CutPoint {
  std::int64_t time_ns = 0;
  std::optional<BatchStep> step{};
  std::int64_t cycle = 0;
  Verdict verdict = Verdict::kept;
  Outside outside = Outside::no;  ///< What the period that ends here turned out to be.
  /// For a period that has requests and no loop's step: the one that names its trace.
  std::optional<std::int64_t> request{};
  bool ends_period = false;       ///< A step or a validation pass is over, or recording paused.
  bool stops_recording = false;   ///< Open ranges end here.
  std::vector<Window> windows{};  ///< In which operators were recorded, since the last cut.
};

/// What all threads have logged since the last cut. The records stay where they were written.
struct Cut {
  CutPoint point{};
  std::vector<ThreadCut> threads{};
};

}  // namespace stepscope::detail
