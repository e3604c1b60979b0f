// The part of `ThreadRecorder` that credits calls to layers and ranges.

#include "capture/recorder/thread_recorder.h"

namespace stepscope::detail {

bool ThreadRecorder::find_owner(OpenRange& range, std::string_view name, const CallFacts& facts) {
  Place& place = range.place;
  Owner& owner = place.owner;
  if (std::exchange(place.entered, facts.entered) != facts.entered) {
    owner.layer = facts.entered;
  }
  if (range.kind != RangeKind::op) {
    return false;
  }
  if (name.starts_with(kBackwardRangePrefix)) {
    const BackwardNode node = facts.node();
    const Owner origin =
        node.sequence >= 0
            ? commons_->origins->find(short_thread_id(node.forward_thread), node.sequence)
            : Owner{.layer = node.layer};
    owner = {.layer = origin.layer, .range = origin.range != 0 ? origin.range : owner.range};
    return false;
  }

  ParameterUse use;
  if (!place.in_backward && place.stage != Stage::optimizer) {
    use = facts.parameters(owner.layer);
    const bool is_optimizers = use.elementwise && range.sequence < 0 && stages_.is_past_forward();
    owner.layer = use.updates || is_optimizers ? owner.layer : use.layer;
  }
  if (range.sequence >= 0 && range.forward_thread == 0) {
    commons_->origins->note(torch_id_, range.sequence, owner);
  }
  // A layer that writes to its own weights is still going forward.
  return use.updates && owner.layer == 0;
}

}  // namespace stepscope::detail
