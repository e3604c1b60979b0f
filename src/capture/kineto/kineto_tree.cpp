#include "capture/kineto/kineto_tree.h"

#include <torch/csrc/autograd/profiler_kineto.h>
#include <torch/csrc/profiler/collection.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <unordered_set>
#include <variant>

namespace stepscope::detail {
namespace {

using torch::profiler::impl::EventType;
using torch::profiler::impl::Result;
using Allocation = torch::profiler::impl::ExtraFields<EventType::Allocation>;

/// "<built-in method f of list object at 0x7f...>" would make a new key for each object.
std::string without_address(std::string name) {
  if (const std::size_t address = name.rfind(" at 0x");
      address != std::string::npos && name.ends_with('>')) {
    name.erase(address, name.size() - 1 - address);
  }
  return name;
}

void add_node(KinetoTree& tree, const Result& node) {
  // A Python thread that made no call in the window has frames, but no id.
  if (node.start_tid_ == std::numeric_limits<std::uint64_t>::max()) {
    return;
  }
  const KinetoThread thread{.torch_id = node.start_tid_, .system_id = node.kineto_info_.resource};
  const auto* allocation = std::get_if<Allocation>(&node.extra_fields_);
  if (node.tag() == EventType::PyCall || node.tag() == EventType::PyCCall) {
    tree.frames.push_back({.thread = thread,
                           .name = without_address(node.name()),
                           .start_ns = node.start_time_ns_,
                           .end_ns = node.endTimeNS()});
  } else if (allocation != nullptr && allocation->device_type_ == c10::DeviceType::CPU) {
    tree.allocations.push_back(
        {.thread = thread,
         .record = {.time_ns = node.start_time_ns_,
                    .bytes = allocation->alloc_size_,
                    .address = reinterpret_cast<std::intptr_t>(allocation->ptr_)}});
  }
}

// An event's node is private, and there is no other way to some nodes: see `roots_of`. An explicit
// instantiation is the one place where C++ lets a private member be named.
const Result& node_of(const torch::autograd::profiler::KinetoEvent& event);
template <auto kMember>
struct NodeAccess {
  friend const Result& node_of(const torch::autograd::profiler::KinetoEvent& event) {
    return *(event.*kMember);
  }
};
template struct NodeAccess<&torch::autograd::profiler::KinetoEvent::result_>;

/// LibTorch's tree lacks the roots that are on a device. Kineto repeats each user range there, and
/// LibTorch makes that copy the parent of any outermost operator that begins while it lasts. Such
/// operators would be missed, with all their launches and kernels.
std::vector<const Result*> roots_of(const torch::autograd::profiler::ProfilerResult& result) {
  std::vector<const Result*> roots;
  for (const auto& root : result.event_tree()) {
    roots.push_back(root.get());
  }
  const std::unordered_set<const Result*> in_tree(roots.begin(), roots.end());
  for (const auto& event : result.events()) {
    if (const Result& node = node_of(event); node.parent_.expired() && !in_tree.contains(&node)) {
      roots.push_back(&node);
    }
  }
  return roots;
}

}  // namespace

void for_each_node(const torch::autograd::profiler::ProfilerResult& result,
                   const std::function<void(const Result&)>& visit) {
  std::vector<const Result*> waiting = roots_of(result);
  std::ranges::reverse(waiting);
  while (!waiting.empty()) {
    const Result& node = *waiting.back();
    waiting.pop_back();
    visit(node);
    for (const auto& child : std::views::reverse(node.children_)) {
      waiting.push_back(child.get());
    }
  }
}

KinetoTree read_tree(const torch::autograd::profiler::ProfilerResult& result) {
  KinetoTree tree;
  for_each_node(result, [&](const Result& node) { add_node(tree, node); });
  return tree;
}

}  // namespace stepscope::detail
