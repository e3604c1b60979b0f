#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <vector>

#include "accounting/nesting.h"
#include "accounting/ordered_events.h"
#include "model/profile_data.h"

namespace stepscope::detail {

using NodeIndex = CallId;
inline constexpr NodeIndex kNoNode = kNoCall;

struct CallNode {
  const EventRecord* record = nullptr;
  NodeIndex parent = kNoNode;
  bool folded = true;  ///< It counts as one call with a node round it, and has no figures.
  // What `stepscope run` finds later is in no key, and shows only by the spans round a call.
  bool in_validation = false;
  bool outside_steps = false;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;

  [[nodiscard]] const Key& key() const { return *record->key; }
  [[nodiscard]] RangeKind kind() const { return record->key->kind; }
  [[nodiscard]] std::int64_t duration_ns() const { return record->end_ns - record->start_ns; }
  [[nodiscard]] bool is_shown(const RunInfo& run, Included included = {}) const {
    return !folded && is_in_tables(key(), run, included) &&
           (in_validation ? included.validation : !outside_steps || included.outside_steps);
  }
};

struct CallThread {
  std::shared_ptr<const ThreadInfo> info{};
  NodeIndex begin = 0;
  NodeIndex end = 0;
  std::vector<const EventRecord*> phases{};  ///< Those that the program marked, outer ones first.

  [[nodiscard]] auto indices() const { return std::views::iota(begin, end); }
};

/// A profile's host events, as `Nesting` nests them. Phases and Python frames are no nodes. It
/// points into the profile.
struct CallTree {
  OrderedEvents events{};
  std::vector<CallThread> threads{};   ///< In order of id.
  std::vector<CallNode> nodes{};       ///< By thread, then by start; parents come first.
  std::vector<NodeIndex> launches{};   ///< For each piece of device work, its launch.
  std::vector<Resources> resources{};  ///< For each node, if they were asked for and there are any.
  std::map<const EventRecord*, StepTime> step_times{};

  [[nodiscard]] Resources resources_of(NodeIndex node) const {
    return resources.empty() ? Resources{} : resources[node];
  }
  /// The operator, range or step that a launch belongs to.
  [[nodiscard]] NodeIndex owner_of(NodeIndex launch) const;
  [[nodiscard]] const CallThread& thread_of(NodeIndex node) const;
  /// For each node, the outermost operator round it, which may be the node itself.
  [[nodiscard]] std::vector<NodeIndex> outermost_operators() const;
};

enum class WithResources : bool { no, yes };

CallTree build_call_tree(const ProfileData& data, WithResources wanted = WithResources::no);

}  // namespace stepscope::detail
