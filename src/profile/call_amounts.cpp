#include "profile/call_amounts.h"

#include <algorithm>
#include <map>

namespace stepscope::detail {
namespace {

/// Allocations in order of time, with the sums of all before each.
class Ledger {
 public:
  struct Stretch {
    std::size_t begin;
    std::size_t end;
  };

  void add(const AllocationRecord& allocation) { records_.push_back(&allocation); }

  void close() {
    std::ranges::stable_sort(records_, {}, &AllocationRecord::time_ns);
    for (const AllocationRecord* record : records_) {
      times_.push_back(record->time_ns);
      host_sums_.push_back(host_sums_.back() + (record->device < 0 ? record->bytes : 0));
      allocated_sums_.push_back(allocated_sums_.back() +
                                (record->device < 0 && record->bytes > 0 ? record->bytes : 0));
      device_sums_.push_back(device_sums_.back() + (record->device < 0 ? 0 : record->bytes));
    }
    owner_changes_.resize(records_.size() + 1);
    highest_.resize(host_sums_.size());
    highest_.insert(highest_.end(), host_sums_.begin(), host_sums_.end());
    for (std::size_t index = host_sums_.size(); --index > 0;) {
      highest_[index] = std::max(highest_[2 * index], highest_[(2 * index) + 1]);
    }
  }

  [[nodiscard]] Stretch between(std::int64_t start_ns, std::int64_t end_ns) const {
    const auto first = std::ranges::lower_bound(times_, start_ns);
    const auto last = std::lower_bound(first, times_.end(), end_ns);
    return {.begin = static_cast<std::size_t>(first - times_.begin()),
            .end = static_cast<std::size_t>(last - times_.begin())};
  }
  [[nodiscard]] std::int64_t host_bytes(Stretch stretch) const {
    return host_sums_[stretch.end] - host_sums_[stretch.begin];
  }
  [[nodiscard]] std::int64_t allocated_bytes(Stretch stretch) const {
    return allocated_sums_[stretch.end] - allocated_sums_[stretch.begin];
  }
  [[nodiscard]] std::int64_t peak_bytes(Stretch stretch) const {
    std::int64_t highest = host_sums_[stretch.begin];
    std::size_t first = host_sums_.size() + stretch.begin;
    std::size_t last = host_sums_.size() + stretch.end + 1;
    for (; first < last; first = (first + 1) / 2, last /= 2) {
      highest = std::max({highest, highest_[first], highest_[last - 1]});
    }
    return highest - host_sums_[stretch.begin];
  }
  [[nodiscard]] std::int64_t device_bytes(Stretch stretch) const {
    return device_sums_[stretch.end] - device_sums_[stretch.begin];
  }

  void claim(Stretch stretch) {
    ++owner_changes_[stretch.begin];
    --owner_changes_[stretch.end];
  }

  void list_unclaimed(std::vector<const AllocationRecord*>& unclaimed) const {
    std::int64_t owners = 0;
    for (std::size_t index = 0; index < records_.size(); ++index) {
      owners += owner_changes_[index];
      if (owners == 0) {
        unclaimed.push_back(records_[index]);
      }
    }
  }

 private:
  std::vector<const AllocationRecord*> records_;
  std::vector<std::int64_t> times_;
  std::vector<std::int64_t> host_sums_{0};
  std::vector<std::int64_t> highest_;  ///< A segment tree over `host_sums_`.
  std::vector<std::int64_t> allocated_sums_{0};
  std::vector<std::int64_t> device_sums_{0};
  std::vector<std::int64_t> owner_changes_;
};

/// Given each node's total in both fields, takes its children's part out of `self`.
void subtract_children(std::vector<Amount>& amounts, const std::vector<CallNode>& nodes) {
  for (std::size_t index = amounts.size(); index-- > 0;) {
    const CallNode& node = nodes[index];
    if (node.parent != kNoNode) {
      amounts[node.parent].self -= amounts[index].total - (node.folded ? amounts[index].self : 0);
    }
  }
}

/// torch gives a call the allocations of every thread, up to and including its last instant, and
/// lets a step own some. We keep to the call's thread, and only operators and ranges own any.
void measure_memory(CallAmounts& amounts, const ProfileData& data, const CallTree& tree) {
  const bool as_torch = data.run.source == Source::torch_trace;
  std::map<std::int64_t, Ledger> ledgers;
  for (const auto& segment : data.segments) {
    for (const AllocationRecord& allocation : segment->allocations) {
      ledgers[as_torch ? 0 : allocation.thread].add(allocation);
    }
  }
  std::ranges::for_each(std::views::values(ledgers), &Ledger::close);
  std::vector<Amount>& host = amounts.host_memory.values;
  std::vector<Amount>& device = amounts.device_memory.values;
  std::vector<Amount>& allocated = amounts.host_allocated.values;
  host.resize(tree.nodes.size());
  device.resize(tree.nodes.size());
  allocated.resize(tree.nodes.size());
  amounts.host_peaks.resize(tree.nodes.size());
  const auto can_own = [&](const CallNode& node) {
    return as_torch || node.kind() <= RangeKind::user;
  };

  for (const CallThread& thread : tree.threads) {
    const auto found = ledgers.find(as_torch ? 0 : thread.info->id);
    if (found == ledgers.end()) {
      continue;
    }
    Ledger& ledger = found->second;
    for (const NodeIndex index : thread.indices()) {
      const EventRecord& record = *tree.nodes[index].record;
      const auto stretch = ledger.between(record.start_ns, record.end_ns + (as_torch ? 1 : 0));
      host[index].total = host[index].self = ledger.host_bytes(stretch);
      device[index].total = device[index].self = ledger.device_bytes(stretch);
      allocated[index].total = allocated[index].self = ledger.allocated_bytes(stretch);
      amounts.host_peaks[index] = ledger.peak_bytes(stretch);
      if (can_own(tree.nodes[index])) {
        ledger.claim(stretch);
      }
    }
  }
  subtract_children(host, tree.nodes);
  subtract_children(device, tree.nodes);
  subtract_children(allocated, tree.nodes);
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    if (tree.nodes[index].record->async || !can_own(tree.nodes[index])) {
      host[index].self = device[index].self = allocated[index].self = 0;
    }
  }
  for (const Ledger& ledger : std::views::values(ledgers)) {
    ledger.list_unclaimed(amounts.unowned_allocations);
  }
}

std::vector<Amount> measure_device_time(const ProfileData& data, const CallTree& tree) {
  std::vector<Amount> amounts(tree.nodes.size());
  for (std::size_t index = 0; index < tree.launches.size(); ++index) {
    if (const NodeIndex owner = tree.owner_of(tree.launches[index]); owner != kNoNode) {
      const std::int64_t duration_ns = data.device.work[index].duration_ns();
      amounts[owner] += {.total = duration_ns, .self = duration_ns};
    }
  }
  for (std::size_t index = amounts.size(); index-- > 0;) {
    if (const CallNode& node = tree.nodes[index]; node.parent != kNoNode) {
      amounts[node.parent] +=
          {.total = amounts[index].total, .self = node.folded ? amounts[index].self : 0};
    }
  }
  return amounts;
}

}  // namespace

CallAmounts measure_calls(const ProfileData& data, const CallTree& tree) {
  CallAmounts amounts;
  if (data.run.has_memory) {
    measure_memory(amounts, data, tree);
  }
  if (!data.device.work.empty()) {
    amounts.device_ns.values = measure_device_time(data, tree);
  }
  return amounts;
}

}  // namespace stepscope::detail
