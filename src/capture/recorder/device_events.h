#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "capture/recorder/device_records.h"
#include "capture/recorder/key_registry.h"
#include "profile/call_tree.h"
#include "profile/roles.h"

namespace stepscope::detail {

/// A step with its device's events, as a trace of it would be read.
struct JoinedStep {
  std::shared_ptr<Segment> segment;
  ProfileData data{};  ///< The step alone. Its allocations are the devices' only.
  CallTree tree{};
  std::vector<const Key*> keys{};  ///< For each node, the key that its statistics are under.
};

/// Turns a step's records into events: runtime calls inside their operators, and work on streams.
class DeviceEvents {
 public:
  explicit DeviceEvents(KeyRegistry& keys) : keys_(&keys) {}

  JoinedStep join(Segment segment, DeviceRecords own);

 private:
  using Launches = std::unordered_map<std::int64_t, HostCall>;
  using HeldKeys = std::unordered_set<HeldKey>;
  using CallEvents = std::shared_ptr<std::vector<EventRecord>>;

  std::vector<CallEvents> add_calls(Segment& segment, std::vector<RuntimeCall> calls,
                                    Launches& launches);
  void find_keys(JoinedStep& step, std::span<const CallEvents> calls);
  const Key* staged(const Key& key, Stage stage);
  /// With the phase and layer of `owner`, unless that is null.
  const Key* key_for(RangeKind kind, std::string_view name, const Key* owner,
                     bool in_validation = false);

  /// Holds it for as long as the step's events live.
  const Key* keep(HeldKey key);

  KeyRegistry* keys_;
  KeyWords words_;
  // Of the step that is being joined.
  std::shared_ptr<HeldKeys> held_;
  std::map<std::pair<const Key*, Stage>, const Key*> staged_;
};

}  // namespace stepscope::detail
