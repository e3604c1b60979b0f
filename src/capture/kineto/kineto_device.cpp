#include "capture/kineto/kineto_device.h"

#include <torch/csrc/autograd/profiler_kineto.h>
#include <torch/csrc/profiler/collection.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <variant>

#include "capture/kineto/kineto_tree.h"

namespace stepscope::detail {
namespace {

using torch::profiler::impl::EventType;
using torch::profiler::impl::Result;
template <EventType kType>
using Fields = torch::profiler::impl::ExtraFields<kType>;

/// The numbers of Kineto's activity types differ between releases, and these names do not.
RangeKind kind_of_work(std::string_view name) {
  if (name.starts_with("Memcpy")) {
    return RangeKind::copy;
  }
  return name.starts_with("Memset") ? RangeKind::fill : RangeKind::kernel;
}

/// CUPTI's own, as in "Activity Buffer Request".
bool names_overhead(std::string_view name) {
  constexpr auto kSingleWords =
      std::to_array<std::string_view>({"Instrumentation", "Resource", "Unknown", "Unrecognized"});
  return name.find(' ') != std::string_view::npos || std::ranges::count(kSingleWords, name) > 0;
}

class Reader {
 public:
  void add(const Result& node) {
    if (const auto* range = std::get_if<Fields<EventType::TorchOp>>(&node.extra_fields_)) {
      system_ids_[node.start_tid_] = node.kineto_info_.resource;
      if (range->scope_ == at::RecordScope::USER_SCOPE) {
        user_ranges_.emplace(range->name_, static_cast<std::int64_t>(range->correlation_id_));
      }
    } else if (const auto* event = std::get_if<Fields<EventType::Kineto>>(&node.extra_fields_)) {
      node.deviceType() == c10::DeviceType::CPU ? add_call(node, *event) : add_work(node, *event);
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
    // Kineto repeats each user range on the streams that it launched work on, with its id.
    std::erase_if(device_.records.work, [&](const LaunchedWork& work) {
      return user_ranges_.contains({work.name, work.correlation});
    });
    for (AllocationRecord& block : device_.records.allocations) {
      block.thread = system_ids_[static_cast<std::uint64_t>(block.thread)];
    }
    return std::move(device_);
  }

 private:
  std::string_view keep(const std::string& name) { return *device_.names.insert(name).first; }

  void add_call(const Result& node, const Fields<EventType::Kineto>& event) {
    device_.not_operators.emplace(node.start_time_ns_, event.correlation_id_);
    if (names_overhead(event.name_)) {
      return;
    }
    const std::shared_ptr<Result> maker = event.linked_activity_.lock();
    const bool has_operator = maker && maker->tag() == EventType::TorchOp;
    device_.records.calls.push_back(
        {.name = keep(event.name_),
         .start_ns = node.start_time_ns_,
         .end_ns = node.start_time_ns_ + event.duration_ns_,
         .thread = (has_operator ? *maker : node).kineto_info_.resource,
         .correlation = static_cast<std::int64_t>(event.correlation_id_),
         .operator_start_ns = has_operator ? maker->start_time_ns_ : 0});
  }

  void add_work(const Result& node, const Fields<EventType::Kineto>& event) {
    device_.records.work.push_back(
        {.kind = kind_of_work(event.name_),
         .name = keep(event.name_),
         .start_ns = node.start_time_ns_,
         .end_ns = node.start_time_ns_ + event.duration_ns_,
         .stream = {.device = node.kineto_info_.device, .stream = node.kineto_info_.resource},
         .correlation = static_cast<std::int64_t>(event.correlation_id_)});
  }

  KinetoDevice device_;
  std::set<std::pair<std::string_view, std::int64_t>> user_ranges_;
  std::map<std::uint64_t, std::int64_t> system_ids_;
};

}  // namespace

KinetoDevice read_device(const torch::autograd::profiler::ProfilerResult& result) {
  Reader reader;
  for_each_node(result, [&](const Result& node) { reader.add(node); });
  return std::move(reader).finish();
}

}  // namespace stepscope::detail
