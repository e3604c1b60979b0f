#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/key_pool.h"
#include "formats/trace/block_members.h"
#include "formats/trace/event_fields.h"
#include "model/device.h"

namespace stepscope::detail {

struct RawSlice {
  EventRecord record;
  /// The correlation of a runtime call, and otherwise the order in which it was numbered.
  std::int64_t id;
};

struct RawWork {
  DeviceWork work;
  std::int64_t correlation;
};

struct RawSync {
  DeviceSync sync;
  std::int64_t correlation;
  std::int64_t event_correlation;
};

/// The events of one pid and tid, in the file's order and on its clock. A device or stream that
/// the events do not name is -1.
struct RawTrack {
  std::string pid{};
  std::string tid{};
  std::string name{};
  bool has_categories = false;  ///< On any of its `slices`.
  std::vector<RawSlice> slices{};
  std::vector<AllocationRecord> allocations{};
  std::vector<RawWork> work{};
  std::vector<RawSync> syncs{};
  /// ROCm gives a copy's size on its call: pairs of correlation and bytes.
  std::vector<std::pair<std::int64_t, std::int64_t>> call_bytes{};
};

struct RawCounts {
  std::int64_t events = 0;  ///< Elements with a phase.
  std::int64_t kept = 0;
  std::int64_t incomplete = 0;
  std::int64_t bad_durations = 0;
  std::int64_t begins = 0;
  std::int64_t out_of_memory = 0;
  std::int64_t counter_readings = 0;
  std::map<std::string, std::int64_t> unknown_categories{};
  /// The slices left out of processes that are not the host's, by the process's name.
  std::map<std::string, std::int64_t> unknown_processes{};
};

/// A pid or tid as text that is the same however the file spells it.
std::string track_label(std::string_view token);

/// Keeps what a profile needs of a trace's events, as they stream by.
class RawTrace {
 public:
  explicit RawTrace(KeyPool& keys) : keys_(&keys) {}

  void add(const RawEvent& event);

  std::vector<RawTrack> tracks;
  std::map<std::string, std::string> process_names;  ///< By pid.
  RawCounts counts;

 private:
  RawTrack& track_of(const EventFields& fields);
  void add_slice(const EventFields& fields, const EventArguments& arguments);
  void add_allocation(const EventFields& fields, const EventArguments& arguments);
  std::int64_t duration_of(const EventFields& fields);

  KeyPool* keys_;
  BlockMemberReader block_members_;
  std::string spelling_;  ///< Of the last pid and tid.
  std::size_t last_track_ = 0;
  std::unordered_map<std::string, std::size_t> tracks_by_spelling_;
  std::map<std::pair<std::string, std::string>, std::size_t> tracks_by_label_;
  std::int64_t total_duration_ns_ = 0;
  std::int64_t last_legacy_id_ = 0;
};

}  // namespace stepscope::detail
