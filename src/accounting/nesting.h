#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/export.h>

#include <cstdint>
#include <span>
#include <vector>

#include "accounting/batch.h"
#include "accounting/step_time.h"
#include "model/statistics.h"

namespace stepscope::detail {

/// What a sink knows a call by: the index of its row, or of its node.
using CallId = std::uint32_t;
inline constexpr CallId kNoCall = UINT32_MAX;

/// What a call used beside the host's time.
struct Resources {
  MemoryFigures host_memory{};
  Amount device_memory{};
  Amount device_ns{};
};

struct CallFigures {
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
  const Resources* resources = nullptr;  ///< Null if it used none.
  const StepTime* step_time = nullptr;   ///< Only for a step.
};

/// Receives what `Nesting` works out.
class CallSink {
 public:
  struct Parent {
    CallId id = kNoCall;
    bool is_top_level = true;  ///< No operator or user range is directly round the call.
  };

  /// Called in order of start.
  virtual CallId begin(const EventRecord& range, Parent parent) = 0;
  /// Called once the figures are final. A call that is folded into another gets none.
  virtual void count(CallId call, const CallFigures& figures) = 0;
  /// Corrects a call that has been counted.
  virtual void add_self_time(CallId call, std::int64_t time_ns) = 0;
  /// `maker` is the outermost ATen operator round the allocation, or else the innermost range.
  virtual void claim(const AllocationRecord& /*allocation*/, const Key& /*maker*/) {}
  /// For an open call whose supposed parent turned out not to enclose it.
  virtual CallId move(CallId call, Parent /*parent*/) { return call; }

 protected:
  ~CallSink() = default;
};

/// For each launch, the time of the device work that it launched.
using LaunchTimes = ankerl::unordered_dense::map<const EventRecord*, std::int64_t>;

struct NestingInput {
  Ranges continued{};
  Ranges begun{};
  std::span<const AllocationRecord* const> allocations{};  ///< In order of time.
  const LaunchTimes* launches = nullptr;
  // As in `Batch`.
  std::int64_t horizon_ns = kStillOpen - 1;
  std::int64_t complete_until_ns = kStillOpen - 1;
};

/// Nests one thread's ranges by time. It is the one home of the rules for self time and folding,
/// which docs/tables.md gives, and its memory grows only with the number of open ranges.
class STEPSCOPE_API Nesting {
 public:
  /// `as_torch` is for torch's own traces, whose tables should be the ones that torch prints: there
  /// a step may own memory, and shares its time with any range that crosses its ends.
  explicit Nesting(bool as_torch = false) : as_torch_(as_torch) {}

  void add(const NestingInput& input, CallSink& sink);

  /// Calls `visit` with a reference to each id that will be used again, and the range that has it,
  /// always in the same order.
  void for_each_id(const auto& visit) {
    for (Open& call : std::span(stack_).first(depth_)) {
      visit(call.id, call.range);
      for (CallId* id : {&call.extras.twin, &call.extras.lending_step}) {
        if (call.has_extras && *id != kNoCall) {
          visit(*id, call.range);
        }
      }
    }
    for (Detached& call : detached_) {
      visit(call.id, call.range);
    }
  }

 private:
  /// What few calls need. It is valid only under `has_extras`, so the others never clear it.
  struct Extras {
    Resources resources{};
    StepTime time{};

    // A first child of the same name waits here, and folds into this call unless a sibling follows.
    CallId twin = kNoCall;
    std::int64_t twin_total_ns = 0;
    std::int64_t twin_self_ns = 0;
    Resources twin_resources{};

    // For a range that crosses another, or the end of a step.
    std::int64_t shared_ns = 0;
    CallId lending_step = kNoCall;  ///< The step that it began in, and took self time from.
    std::int64_t lent_ns = 0;

    // For an optimizer's step, which may run a closure of the user's.
    bool is_optimizer = false;
    std::int64_t closure_self_ns = 0;
    std::int64_t updating_since_ns = 0;
  };

  struct Open {
    EventRecord range{};
    CallId id = kNoCall;
    std::uint32_t child_count = 0;
    std::int64_t children_ns = 0;
    bool has_extras = false;
    Extras extras{};
  };

  /// An async range or a phase, which is nobody's parent or child, while its end is unknown.
  struct Detached {
    EventRecord range;
    CallId id;
  };

  static Extras& extras_of(Open& call);
  [[nodiscard]] Open* innermost() { return depth_ > 0 ? &stack_[depth_ - 1] : nullptr; }
  [[nodiscard]] CallSink::Parent parent() const;
  [[nodiscard]] EventRecord as_known(EventRecord range) const;
  Open& push();

  [[gnu::noinline]] void resume(Ranges continued);
  /// `range` is `record`, as far as it is known.
  void begin(const EventRecord& range, const EventRecord& record);
  [[gnu::noinline]] void begin_detached(const EventRecord& range);
  bool leave_ranges_outside(const EventRecord& range);
  [[gnu::noinline]] void follow_closure(Open& optimizer, const EventRecord& child) const;
  [[gnu::noinline]] void add_allocation(const AllocationRecord& allocation);
  [[gnu::noinline]] void add_device_time(std::int64_t time_ns);

  void advance_to(std::int64_t time_ns);
  [[gnu::noinline]] void finish_crossed_step();
  void finish_innermost();
  [[gnu::noinline]] void finish_unusual(Open& call);
  void set_aside(const EventRecord& range);
  void pass_children_on(Open& call, Open* outer);
  bool folds(const Open& call, const CallFigures& figures);
  [[gnu::noinline]] void release_twin(Open& call);

  bool as_torch_;
  CallSink* sink_ = nullptr;  ///< During `add`.
  std::int64_t horizon_ns_ = kStillOpen - 1;
  std::vector<Open> stack_;  ///< Those past `depth_` are spare.
  std::size_t depth_ = 0;
  std::vector<Detached> detached_;
  /// The end of a step that a range inside it will outlast, as one round the call to `step()` does.
  std::int64_t crossed_step_end_ns_ = kStillOpen;

  // The starts of the last operator that ran with gradients on, and of the last to make a node.
  std::int64_t gradients_ns_ = INT64_MIN;
  std::int64_t node_made_ns_ = INT64_MIN;
  std::int64_t sequence_ = -1;
};

}  // namespace stepscope::detail
