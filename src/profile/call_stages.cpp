#include "profile/call_stages.h"

#include <algorithm>
#include <unordered_map>

namespace stepscope::detail {
namespace {

Stage inferred_at(const CallThread& thread, std::int64_t time_ns) {
  const auto span = std::ranges::upper_bound(thread.inferred, time_ns, {}, &EventRecord::end_ns);
  if (span == thread.inferred.end() || (*span)->start_ns > time_ns) {
    return Stage::none;
  }
  for (const Stage stage : {Stage::forward, Stage::optimizer}) {
    if ((*span)->key->name == name_of(stage)) {
      return stage;
    }
  }
  return Stage::none;
}

/// In torch's traces, forward is what a step's last backward node follows, or all if it has none.
class ForwardLimits {
 public:
  explicit ForwardLimits(const CallTree& tree) {
    for (const CallNode& node : tree.nodes) {
      if (node.record->forward_thread != 0) {
        std::int64_t& limit =
            limits_.try_emplace(node.segment, node.record->start_ns).first->second;
        limit = std::max(limit, node.record->start_ns);
      }
    }
  }

  [[nodiscard]] bool covers(const CallNode& node) const {
    const auto limit = limits_.find(node.segment);
    return limit == limits_.end() || node.record->start_ns < limit->second;
  }

 private:
  std::unordered_map<const Segment*, std::int64_t> limits_;
};

/// How far a node's stage binds the calls inside it.
enum class Reach : std::uint8_t { none, in_optimizer, all };

void find_on_thread(const CallTree& tree, const CallThread& thread, std::vector<Stage>& stages,
                    const auto& stage_of_operator) {
  std::vector<Reach> reaches(thread.end - thread.begin);
  for (const NodeIndex index : thread.indices()) {
    const CallNode& node = tree.nodes[index];
    Reach& reach = reaches[index - thread.begin];
    reach = node.parent == kNoNode ? Reach::none : reaches[node.parent - thread.begin];
    if (reach == Reach::all) {
      stages[index] = stages[node.parent];
      continue;
    }
    const Role role = node.kind() <= RangeKind::user ? role_of(node.key().name) : Role::other;
    stages[index] = stage_of(role);
    if (stages[index] == Stage::none && node.kind() == RangeKind::op) {
      stages[index] = stage_of_operator(node, reach == Reach::in_optimizer);
    }
    if (role != Role::other) {
      reach = passes_stage_on(role) ? Reach::all : Reach::in_optimizer;
    }
  }
}

}  // namespace

std::vector<Stage> find_stages(const CallTree& tree, Source source) {
  std::vector<Stage> stages(tree.nodes.size());
  const ForwardLimits limits(tree);
  for (const CallThread& thread : tree.threads) {
    const bool is_worker = thread.info->name.starts_with(kLoaderThreadPrefix);
    find_on_thread(tree, thread, stages, [&](const CallNode& node, bool in_optimizer) {
      if (source != Source::torch_trace) {
        return inferred_at(thread, node.record->start_ns);
      }
      if (in_optimizer && node.record->sequence < 0) {
        return Stage::optimizer;  // A closure's operators have gradients on.
      }
      return !is_worker && limits.covers(node) ? Stage::forward : Stage::none;
    });
  }
  return stages;
}

}  // namespace stepscope::detail
