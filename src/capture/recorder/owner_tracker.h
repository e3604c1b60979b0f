#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "capture/recorder/call_facts.h"
#include "capture/recorder/cut.h"
#include "capture/recorder/origin_table.h"
#include "model/key_words.h"

namespace stepscope::detail {

/// What the threads' trackers share.
struct SharedOwners {
  std::unique_ptr<OriginTable> origins;  ///< Made before the first call that finds an owner.
  /// The same for call sites. Each has `RangeContext::site` in the place of its range.
  std::unique_ptr<OriginTable> sites;
  std::atomic<bool> has_run_backward{false};  ///< Or an update, in the open step.
};

/// What a range passes on to the calls inside it.
struct RangeContext {
  Owner owner{};
  LayerId entered = 0;  ///< As `CallFacts::entered` was when the range began.
  /// The `Key::id`, plus one, of the call site that calls inside it inherit. 0: they have their
  /// own.
  std::uint32_t site = 0;
  bool has_counted_work = false;
  bool ignores_parameters = false;  ///< In backward, and in an update.
  /// TorchScript may fuse a model into one graph, whose backward is one autograd node.
  enum class Fused : std::uint8_t { no, forward, backward } fused = Fused::no;
  std::int64_t node_sequence = -1;
};

/// Finds the layer and user range that each of a thread's calls is credited to. That takes the
/// call's tensors, so unlike all other nesting it is done while the call runs.
class OwnerTracker {
 public:
  OwnerTracker(SharedOwners& shared, std::uint64_t torch_id)
      : shared_(&shared), torch_id_(torch_id) {}

  [[nodiscard]] RangeContext outer_context() {
    while (!open_.empty() && !open_.back().range.is_open()) {
      open_.pop_back();
    }
    return open_.empty() ? RangeContext{} : open_.back().context;
  }

  /// Turns the outer context into the call's own. True if the call updates a watched parameter.
  bool find_owner(RangeContext& context, RangeStart range, std::string_view name,
                  const CallFacts& facts);

  /// The call site that a call inherits, as in `RangeContext`: a backward node has its forward
  /// operator's.
  std::uint32_t inherited_site(const RangeContext& outer, std::string_view name,
                               const CallFacts& facts) const {
    if (name.starts_with(kBackwardRangePrefix)) [[unlikely]] {
      const BackwardNode node = facts.node();
      return node.sequence >= 0
                 ? shared_->sites->find(short_thread_id(node.forward_thread), node.sequence).range
                 : 0;
    }
    return outer.site;
  }
  void note_site(RangeStart range, std::uint32_t site) const {
    if (range.sequence >= 0 && range.forward_thread == 0) {
      shared_->sites->note(torch_id_, range.sequence, {.range = site});
    }
  }

  void enter(LoggedRange range, const LogBlock* block, const RangeContext& context) {
    open_.push_back({.range = range, .block = block, .context = context});
  }

  /// Call it before `runs` leave the thread, so that it holds the blocks that it still reads.
  void hold_blocks(const std::vector<LoggedRun>& runs);
  void clear() {
    open_.clear();
    held_blocks_.clear();
  }

 private:
  struct Open {
    LoggedRange range;
    const LogBlock* block;
    RangeContext context;
  };

  void enter_backward(RangeContext& context, const BackwardNode& node);
  void follow_fused_graph(RangeContext& context, std::string_view name, const CallFacts& facts);

  SharedOwners* shared_;
  std::uint64_t torch_id_;
  std::int64_t last_sequence_ = -1;
  std::vector<Open> open_;
  std::vector<std::shared_ptr<LogBlock>> held_blocks_;
};

}  // namespace stepscope::detail
