#include "accounting/memory_passes.h"

#include <algorithm>

#include "model/roles.h"

namespace stepscope::detail {
namespace {

/// Whether a range outside any backward node shows that the pass before it is over. Not every
/// operator does: in early traces, the engine adds up gradients between two nodes.
bool follows_backward(const EventRecord& range, Role role) {
  return role == Role::optimizer_step || role == Role::zero_grad || range.key->updates_parameter ||
         (range.key->kind == RangeKind::op && range.sequence >= 0);
}

/// Adds the outermost backward nodes to `nodes`, and returns the times that show a pass to be over.
std::vector<std::int64_t> find_nodes(const ThreadRecords& records, std::vector<Interval>& nodes) {
  std::vector<std::int64_t> breaks;
  for (const Ranges ranges : {records.continued, records.begun}) {
    for (const EventRecord* range : ranges) {
      if (!nodes.empty() && range->start_ns < nodes.back().end_ns) {
        continue;
      }
      if (const Role role = role_of(*range); role == Role::backward_node) {
        nodes.push_back(interval_of(*range));
      } else if (follows_backward(*range, role)) {
        breaks.push_back(range->start_ns);
      }
    }
  }
  return breaks;
}

}  // namespace

void BackwardPasses::add(const Batch& batch) {
  nodes_.clear();
  ends_.clear();
  std::vector<std::int64_t> loop_breaks;  // The loop's thread comes first.
  for (const ThreadRecords& records : batch.threads) {
    const std::vector<std::int64_t> breaks = find_nodes(records, nodes_[records.thread->id]);
    if (batch.step && batch.step->loop_thread == records.thread.get()) {
      loop_breaks = breaks;
    }
    // A device's autograd thread runs nothing but nodes, so the loop shows where its passes end.
    add_thread(records.thread->id, breaks.empty() ? loop_breaks : breaks);
  }
  if (!batch.step || batch.step->ends) {
    std::erase_if(open_until_ns_, [&](const auto& pass) {
      const bool has_ended = pass.second <= batch.time.end_ns;
      if (has_ended) {
        ends_.push_back({.time_ns = pass.second, .thread = pass.first});
      }
      return has_ended;
    });
  }
  std::ranges::stable_sort(ends_, {}, &End::time_ns);
}

bool BackwardPasses::is_in_node(std::int64_t thread, std::int64_t time_ns) const {
  const auto nodes = nodes_.find(thread);
  if (nodes == nodes_.end()) {
    return false;
  }
  const auto later = std::ranges::upper_bound(nodes->second, time_ns, {}, &Interval::start_ns);
  return later != nodes->second.begin() && time_ns < std::prev(later)->end_ns;
}

void BackwardPasses::add_thread(std::int64_t thread, const std::vector<std::int64_t>& breaks) {
  const auto end_if_broken_before = [&](std::int64_t time_ns) {
    const auto open = open_until_ns_.find(thread);
    if (open == open_until_ns_.end()) {
      return;
    }
    if (const auto next = std::ranges::lower_bound(breaks, open->second);
        next != breaks.end() && *next <= time_ns) {
      ends_.push_back({.time_ns = open->second, .thread = thread});
      open_until_ns_.erase(open);
    }
  };
  for (const Interval& node : nodes_[thread]) {
    end_if_broken_before(node.start_ns);
    open_until_ns_[thread] = node.end_ns;
  }
  end_if_broken_before(kStillOpen);
}

}  // namespace stepscope::detail
