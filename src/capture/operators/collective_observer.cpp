#include "capture/operators/collective_observer.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <mutex>
#include <string>
#include <utility>

#include "capture/flight/collective_table.h"
#include "capture/operators/flight_observer.h"

// A RecordFunction callback cannot be limited to some operators. But every call passes the dispatch
// key BackendSelect, which c10d's operators do not use, so a kernel there sees just those.

namespace stepscope::detail {
namespace {

/// "c10d::allreduce_" is "all_reduce", as users call it.
std::string collective_name(std::string_view op) {
  op.remove_prefix(op.find_first_not_of(":_", op.find(':')));
  std::string name(op.substr(0, op.find_last_not_of('_') + 1));
  if (name.starts_with("alltoall")) {
    name.insert(std::string_view("allto").size(), "_");
  }
  return name.starts_with("all") ? name.insert(3, "_") : name;
}

/// Empty for a group of all ranks, and where the backend does not say.
std::vector<std::int64_t> ranks_in(const c10d::ProcessGroup& group) try {
  const auto options = group.getDefaultBackend()->getBackendOptions();
  return {options->global_ranks_in_group.begin(), options->global_ranks_in_group.end()};
} catch (const c10::Error&) {
  return {};
}

class CollectiveKernel final : public c10::OperatorKernel {
 public:
  CollectiveKernel(const c10::FunctionSchema& schema, int group_at)
      : name_(collective_name(schema.name())),
        arguments_(schema.arguments().size()),
        group_at_(static_cast<std::size_t>(group_at)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) const {
    constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                         c10::DispatchKey::BackendSelect);
    // Tensors that a compiler traces with send nothing. A subclass calls the operator again.
    if (!keys.has(c10::DispatchKey::Python) && !keys.has_backend(c10::BackendComponent::MetaBit)) {
      note(torch::jit::last(*stack, arguments_));
    }
    op.redispatchBoxed(keys & kBelow, stack);
  }

 private:
  void note(c10::ArrayRef<c10::IValue> arguments) const noexcept try {
    const auto group = arguments[group_at_].toCustomClass<c10d::ProcessGroup>();
    const std::string& group_name = group->getGroupName();
    want_collective_ranges();
    if (name_ == "send" || name_ == "recv") {
      note_exchange(*group, arguments[group_at_ + 1].toInt());
      return;
    }
    const bool has_one_size = name_ == "all_reduce" || name_ == "broadcast" || name_ == "reduce";
    const std::int64_t elements =
        has_one_size ? arguments[0].toListRef().front().toTensor().numel() : 0;
    const std::string key = group_name.empty() ? "0" : group_name;
    note_collective(key, name_, elements, [&] {
      return GroupLog{.name = key, .size = group->getSize(), .ranks = ranks_in(*group)};
    });
  } catch (const std::exception&) {
    return;  // A group of the program's own making may have no backend to ask.
  }

  void note_exchange(const c10d::ProcessGroup& group, std::int64_t peer) const {
    const std::int64_t own = group.getRank();
    const auto [from, to] = name_ == "send" ? std::pair(own, peer) : std::pair(peer, own);
    const std::string key =
        group.getGroupName() + ':' + std::to_string(from) + '>' + std::to_string(to);
    note_collective(key, name_, 0, [&, from = from, to = to] {
      const std::vector<std::int64_t> ranks = ranks_in(group);
      const auto global = [&](std::int64_t rank) {
        return ranks.empty() ? rank : ranks.at(static_cast<std::size_t>(rank));
      };
      return GroupLog{.name = key, .size = 2, .ranks = {global(from), global(to)}};
    });
  }

  std::string name_;
  std::size_t arguments_;
  std::size_t group_at_;
};

void add_collective_kernels() {
  // Never destroyed, since a kernel must not be removed while it runs.
  static auto* const library = new torch::Library(
      torch::Library::IMPL, "c10d", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    // A receive from any rank belongs to no one sequence.
    const auto op = name.name.starts_with("c10d::") && name.name != "c10d::recv_any_source_"
                        ? dispatcher.findSchema(name)
                        : std::nullopt;
    const auto group_at = op ? op->schema().argumentIndexWithName("process_group") : std::nullopt;
    if (op && group_at && !op->hasKernelForDispatchKey(c10::DispatchKey::BackendSelect)) {
      library->impl(c10::toString(name).c_str(),
                    torch::CppFunction::makeFromBoxedFunctor(
                        std::make_unique<CollectiveKernel>(op->schema(), *group_at)));
    }
  }
}

}  // namespace

void observe_collectives() {
  static std::once_flag added;
  std::call_once(added, add_collective_kernels);
}

}  // namespace stepscope::detail
