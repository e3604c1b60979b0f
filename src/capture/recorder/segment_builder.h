#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "accounting/phase_splitter.h"
#include "capture/recorder/device_events.h"
#include "capture/recorder/event_log.h"
#include "capture/recorder/sealer.h"

namespace stepscope::detail {

/// Keeps the events of the open period, for `events()` and for traces.
class SegmentBuilder {
 public:
  SegmentBuilder(EventStore& store, KeyRegistry& keys) : store_(&store), keys_(&keys) {}

  /// Adds the cut's ranges that have ended, and the phases that were inferred from it.
  void add(const SealedCut& cut, std::span<const InferredSpan> inferred, DeviceEvents device);
  /// The events since the last call.
  Segment take();
  /// Those so far, and then those of a cut that will be added again later.
  [[nodiscard]] Segment copy(const SealedCut* open) const;

 private:
  struct Part {
    Segment segment{};
    std::vector<DeviceWork> work{};
    std::vector<std::shared_ptr<const void>> work_keys{};
  };

  void add_ranges(const SealedThread& thread, std::span<const InferredSpan> inferred,
                  Segment& segment);
  void keep_trial();

  EventStore* store_;
  KeyRegistry* keys_;
  std::map<std::shared_ptr<const ThreadInfo>, EventLog> logs_;
  std::array<HeldKey, kPhaseNames.size()> phase_keys_;
  Part kept_;
  Part on_trial_;
};

}  // namespace stepscope::detail
