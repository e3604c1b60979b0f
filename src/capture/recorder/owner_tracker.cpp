#include "capture/recorder/owner_tracker.h"

#include <algorithm>
#include <utility>

#include "model/roles.h"

namespace stepscope::detail {
namespace {

/// The place in the origin table for a tensor that a fused graph saved. No thread has the id 0.
std::int64_t saved_tensor_place(std::uintptr_t storage, std::int64_t node_sequence) {
  constexpr std::uint64_t kLow48Bits = (std::uint64_t{1} << 48U) - 1;
  return static_cast<std::int64_t>(
      ((storage >> 4U) + (static_cast<std::uint64_t>(node_sequence) * 0x9E3779B1U)) & kLow48Bits);
}

}  // namespace

bool OwnerTracker::find_owner(RangeContext& context, RangeStart range, std::string_view name,
                              const CallFacts& facts) {
  Owner& owner = context.owner;
  if (std::exchange(context.entered, facts.entered) != facts.entered) {
    owner.layer = facts.entered;
  }
  const Role role = role_of(name);
  if (role == Role::backward_node && name.starts_with(kBackwardRangePrefix)) {
    enter_backward(context, facts.node());
    return false;
  }
  if (role == Role::optimizer_step) {
    shared_->has_run_backward.store(true, std::memory_order_relaxed);
  }
  context.ignores_parameters = context.ignores_parameters || role == Role::zero_grad;
  if (role == Role::other || context.fused != RangeContext::Fused::no) [[unlikely]] {
    follow_fused_graph(context, name, facts);
  }
  if (range.kind != RangeKind::op) {
    return false;
  }

  ParameterUse use;
  if (!context.ignores_parameters) {
    use = facts.parameters(owner.layer);
    const bool is_optimizers = use.elementwise && range.sequence < 0 &&
                               shared_->has_run_backward.load(std::memory_order_relaxed);
    owner.layer = use.updates || is_optimizers ? owner.layer : use.layer;
  }
  if (range.sequence >= 0 && range.forward_thread == 0) {
    last_sequence_ = range.sequence;
    shared_->origins->note(torch_id_, range.sequence, owner);
  }
  // A layer that writes to its own weights is still going forward.
  const bool updates = use.updates && owner.layer == 0;
  if (updates) {
    context.ignores_parameters = true;
    shared_->has_run_backward.store(true, std::memory_order_relaxed);
  }
  return updates;
}

void OwnerTracker::enter_backward(RangeContext& context, const BackwardNode& node) {
  const Owner origin = node.sequence >= 0 ? shared_->origins->find(
                                                short_thread_id(node.forward_thread), node.sequence)
                                          : Owner{.layer = node.layer};
  context.owner = {.layer = origin.layer,
                   .range = origin.range != 0 ? origin.range : context.owner.range};
  context.ignores_parameters = true;
  context.node_sequence = node.sequence;
  if (!shared_->has_run_backward.load(std::memory_order_relaxed)) {
    shared_->has_run_backward.store(true, std::memory_order_relaxed);
  }
}

/// Within a fused graph's backward, a product belongs to the layer whose parameter it reads, or
/// whose input it reads to make a parameter's gradient.
void OwnerTracker::follow_fused_graph(RangeContext& context, std::string_view name,
                                      const CallFacts& facts) {
  using Fused = RangeContext::Fused;
  OriginTable& origins = *shared_->origins;
  if (name == "<forward op>") {
    // The graph's node is made just before its inputs are detached, and by no operator.
    context.fused = Fused::forward;
    context.node_sequence = last_sequence_ - 1;
    origins.note(torch_id_, context.node_sequence, context.owner);
  } else if (name == "<backward op>") {
    context.fused = Fused::backward;
  } else if (context.fused != Fused::no) {
    const LayerId layer = facts.parameters(context.owner.layer).layer;
    const bool has_parameter = layer != context.owner.layer;
    if (context.fused == Fused::forward && has_parameter) {
      origins.note(0, saved_tensor_place(facts.storages()[0], context.node_sequence),
                   {.layer = layer});
    } else if (has_parameter) {
      context.owner.layer = layer;
    } else if (context.fused == Fused::backward && name == "aten::matmul") {
      for (const std::uintptr_t storage : facts.storages()) {
        const Owner saver = origins.find(0, saved_tensor_place(storage, context.node_sequence));
        context.owner.layer = saver.layer != 0 ? saver.layer : context.owner.layer;
      }
    }
  }
}

void OwnerTracker::hold_blocks(const std::vector<LoggedRun>& runs) {
  std::erase_if(open_, [](const Open& call) { return !call.range.is_open(); });
  if (!open_.empty()) {
    for (const LoggedRun& run : runs) {
      if (held_blocks_.empty() || held_blocks_.back() != run.block) {
        held_blocks_.push_back(run.block);
      }
    }
  }
  // Both lists are in the order of the log.
  auto call = open_.begin();
  std::erase_if(held_blocks_, [&](const std::shared_ptr<LogBlock>& block) {
    const auto first = call;
    call = std::find_if(call, open_.end(),
                        [&](const Open& each) { return each.block != block.get(); });
    return call == first;
  });
}

}  // namespace stepscope::detail
