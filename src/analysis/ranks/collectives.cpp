#include "analysis/ranks/collectives.h"

#include <algorithm>
#include <map>

#include "model/flops/operands.h"
#include "model/range_names.h"

namespace stepscope::detail {
namespace {

std::optional<std::int64_t> checked_bytes(double bytes) {
  constexpr double kMost = 1e15;
  return bytes > 0 && bytes < kMost ? std::optional(static_cast<std::int64_t>(bytes))
                                    : std::nullopt;
}

std::optional<std::int64_t> bytes_of_inputs(const Key& key) {
  double sum = 0;
  for (const Input& input : key.inputs) {
    sum += static_cast<double>(element_bytes(input.type)) * product_of(input.shape);
  }
  return checked_bytes(sum);
}

/// Each source knows more than the one before: the kernel's name, the range, torch's arguments.
CollectiveCall describe(const Key& fallback, const Key* range,
                        const CollectiveArguments* arguments) {
  CollectiveCall call{.name = fallback.name.substr(0, fallback.name.find('('))};
  if (range != nullptr) {
    call.name = range->name.substr(range->name.find(':') + 1);
    call.bytes = bytes_of_inputs(*range);
  }
  if (arguments != nullptr) {
    call.name = range != nullptr ? call.name : arguments->name;
    call.group = arguments->group;
    call.group_ranks = arguments->group_ranks;
    const auto elements = std::max(arguments->input_elements, arguments->output_elements);
    const auto bytes = checked_bytes(static_cast<double>(elements) *
                                     static_cast<double>(element_bytes(arguments->dtype)));
    call.bytes = bytes ? bytes : call.bytes;
  }
  return call;
}

const CollectiveArguments* arguments_of(const Timeline& timeline, std::size_t index) {
  const CollectiveArguments* arguments = timeline.work()[index].key->collective.get();
  for (NodeIndex node = timeline.tree.launches[index]; node != kNoNode && arguments == nullptr;
       node = timeline.tree.nodes[node].parent) {
    arguments = timeline.tree.nodes[node].key().collective.get();
  }
  return arguments;
}

}  // namespace

CollectiveCall describe_collective(const Key& key) {
  return describe(key, key.kind != RangeKind::kernel ? &key : nullptr, key.collective.get());
}

std::vector<CollectiveCall> find_collectives(const Timeline& timeline) {
  std::multimap<std::int64_t, CollectiveCall> by_issue;
  std::map<NodeIndex, CollectiveCall*> by_range;
  const auto range_key = [&](NodeIndex range) {
    return range != kNoNode ? &timeline.tree.nodes[range].key() : nullptr;
  };
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    if (!timeline.named_collective[index]) {
      continue;
    }
    const DeviceWork& kernel = timeline.work()[index];
    const NodeIndex range = timeline.launching_collective[index];
    CollectiveCall*& call = by_range[range];
    if (call == nullptr || range == kNoNode) {
      const EventRecord* launch = kernel.launch.record;
      call = &by_issue
                  .emplace(launch != nullptr ? launch->start_ns : kernel.start_ns,
                           describe(*kernel.key, range_key(range), arguments_of(timeline, index)))
                  ->second;
    }
    call->duration_ns += kernel.duration_ns();
  }
  for (const NodeIndex range : timeline.collective_ranges) {
    const CallNode& node = timeline.tree.nodes[range];
    if (!only_queues_a_kernel(node.key())) {
      by_issue.emplace(node.record->start_ns, describe(node.key(), &node.key(), nullptr))
          ->second.duration_ns = node.duration_ns();
    }
  }

  std::vector<CollectiveCall> calls;
  for (auto& [time_ns, call] : by_issue) {
    const std::optional<std::size_t> step = step_at(timeline.steps, time_ns);
    call.step = step ? timeline.steps[*step].number : std::nullopt;
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace stepscope::detail
