#include "capture/kineto/kineto_device.h"

#include <torch/csrc/autograd/profiler_kineto.h>
#include <torch/csrc/profiler/collection.h>

#include <algorithm>
#include <map>
#include <variant>

#include "capture/kineto/event_kinds.h"
#include "capture/kineto/kineto_replay.h"
#include "capture/kineto/kineto_tree.h"
#include "model/device_tasks.h"

namespace stepscope::detail {
namespace {

using torch::profiler::impl::EventType;
using torch::profiler::impl::Result;
template <EventType kType>
using Fields = torch::profiler::impl::ExtraFields<kType>;

/// Other vendors may list their transfers and waits along with their kernels.
std::optional<RangeKind> kind_among_kernels(const Result& node, std::string_view name) {
  if (node.deviceType() == c10::DeviceType::CUDA) {
    return RangeKind::kernel;
  }
  return node.deviceType() == c10::DeviceType::MTIA ? kind_of_task(name) : kind_of_kernel(name);
}

class Reader {
 public:
  void add(const Result& node) {
    if (const auto* range = std::get_if<Fields<EventType::TorchOp>>(&node.extra_fields_)) {
      system_ids_[node.start_tid_] = node.kineto_info_.resource;
      if (range->name_.starts_with(kMarkPrefix)) {
        device_.first_mark_ns = std::min(device_.first_mark_ns, node.start_time_ns_);
      }
    } else if (const auto* event = std::get_if<Fields<EventType::Kineto>>(&node.extra_fields_)) {
      add_activity(node, *event);
    } else if (const auto* block = std::get_if<Fields<EventType::Allocation>>(&node.extra_fields_);
               block != nullptr && block->device_type_ != c10::DeviceType::CPU) {
      device_.records.allocations.push_back(
          {.time_ns = node.start_time_ns_,
           .thread = static_cast<std::int64_t>(node.start_tid_),
           .bytes = block->alloc_size_,
           .address = reinterpret_cast<std::intptr_t>(block->ptr_),
           .total_allocated = static_cast<std::int64_t>(block->total_allocated_),
           .total_reserved = static_cast<std::int64_t>(block->total_reserved_),
           .device = std::max<std::int64_t>(block->device_index_, 0)});
    }
  }

  KinetoDevice finish() && {
    for (AllocationRecord& block : device_.records.allocations) {
      block.thread = system_ids_[static_cast<std::uint64_t>(block.thread)];
    }
    std::ranges::stable_sort(device_.records.calls, {}, &RuntimeCall::correlation);
    return std::move(device_);
  }

 private:
  std::string_view keep(const std::string& name) { return *device_.names.insert(name).first; }

  void add_activity(const Result& node, const Fields<EventType::Kineto>& event) {
    switch (kind_of_activity(static_cast<int>(event.activity_type_), node.deviceType())) {
      case KinetoKind::runtime_call:
        add_call(node, event);
        break;
      case KinetoKind::kernel:
        if (const std::optional<RangeKind> kind = kind_among_kernels(node, event.name_)) {
          add_work(*kind, node, event);
        }
        break;
      case KinetoKind::copy:
        add_work(RangeKind::copy, node, event);
        break;
      case KinetoKind::fill:
        add_work(RangeKind::fill, node, event);
        break;
      default:
        break;
    }
  }

  void add_call(const Result& node, const Fields<EventType::Kineto>& event) {
    const std::shared_ptr<Result> maker = event.linked_activity_.lock();
    const bool has_operator = maker && maker->tag() == EventType::TorchOp;
    // A call belongs to the step in which it starts. A vendor's clock may be microseconds off, and
    // would then put a step's first or last calls in no step.
    const std::int64_t start_ns =
        has_operator
            ? std::max(std::min(node.start_time_ns_, maker->endTimeNS()), maker->start_time_ns_)
            : node.start_time_ns_;
    device_.records.calls.push_back(
        {.name = keep(event.name_),
         .start_ns = start_ns,
         .end_ns = start_ns + event.duration_ns_,
         .thread = (has_operator ? *maker : node).kineto_info_.resource,
         .correlation = static_cast<std::int64_t>(event.correlation_id_),
         .operator_start_ns = has_operator ? maker->start_time_ns_ : 0});
  }

  void add_work(RangeKind kind, const Result& node, const Fields<EventType::Kineto>& event) {
    device_.records.work.push_back(
        {.kind = kind,
         .name = keep(event.name_),
         .start_ns = node.start_time_ns_,
         .end_ns = node.start_time_ns_ + event.duration_ns_,
         .stream = {.device = node.kineto_info_.device, .stream = node.kineto_info_.resource},
         .correlation = static_cast<std::int64_t>(event.correlation_id_)});
  }

  KinetoDevice device_;
  std::map<std::uint64_t, std::int64_t> system_ids_;
};

}  // namespace

void KinetoDevice::remove_warm_up() {
  std::unordered_set<std::int64_t> early;
  std::erase_if(records.calls, [&](const RuntimeCall& call) {
    const bool is_early = call.start_ns < first_mark_ns;
    if (is_early) {
      early.insert(call.correlation);
    }
    return is_early;
  });
  std::erase_if(records.work,
                [&](const LaunchedWork& work) { return early.contains(work.correlation); });
}

KinetoDevice read_device(const torch::autograd::profiler::ProfilerResult& result) {
  Reader reader;
  for_each_node(result, [&](const Result& node) { reader.add(node); });
  return std::move(reader).finish();
}

}  // namespace stepscope::detail
