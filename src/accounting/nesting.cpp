#include "accounting/nesting.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/roles.h"

namespace stepscope::detail {
namespace {

std::int64_t duration_of(const EventRecord& range) {
  return range.end_ns - range.start_ns;
}

/// On a coarse clock, an instant at a range's end may be inside it or after it. torch says after,
/// but a launch is far more likely inside.
bool encloses(const EventRecord& outer, const EventRecord& inner) {
  return inner.end_ns <= outer.end_ns &&
         (inner.start_ns < outer.end_ns || inner.key->kind == RangeKind::runtime);
}

bool is_detached(const EventRecord& range) {
  return (range.async && !range.has_children) || range.key->kind == RangeKind::phase;
}

bool is_same_operation(const Key& outer, const Key& inner) {
  return outer.name == inner.name && is_operator_or_user_range(outer.kind) &&
         is_operator_or_user_range(inner.kind) && inner.name != kOverflowName;
}

void add_totals(Resources& outer, const Resources& inner) {
  MemoryFigures& memory = outer.host_memory;
  memory.peak = std::max(memory.peak, memory.net.total + inner.host_memory.peak);
  memory.net.total += inner.host_memory.net.total;
  memory.allocated.total += inner.host_memory.allocated.total;
  outer.device_memory.total += inner.device_memory.total;
  outer.device_ns.total += inner.device_ns.total;
}

void add_self_parts(Resources& sum, const Resources& more) {
  sum.host_memory.net.self += more.host_memory.net.self;
  sum.host_memory.allocated.self += more.host_memory.allocated.self;
  sum.device_memory.self += more.device_memory.self;
  sum.device_ns.self += more.device_ns.self;
}

/// Takes the range that `known` has become from the front of `continued`. Null if it was withdrawn.
const EventRecord* take_match(Ranges& continued, const EventRecord& known) {
  for (; !continued.empty() && continued.front()->start_ns <= known.start_ns;) {
    const auto same_start = continued | std::views::take_while([&](const EventRecord* range) {
                              return range->start_ns == known.start_ns;
                            });
    if (continued.front()->start_ns == known.start_ns &&
        std::ranges::find(same_start, known.key, &EventRecord::key) == same_start.end()) {
      return nullptr;
    }
    const EventRecord* first = continued.front();
    continued = continued.subspan(1);
    if (first->start_ns == known.start_ns && first->key == known.key) {
      return first;
    }
  }
  return nullptr;
}

}  // namespace

[[gnu::flatten]] void Nesting::add(const NestingInput& input, CallSink& sink) {
  sink_ = &sink;
  horizon_ns_ = as_torch_ ? kStillOpen - 1 : input.horizon_ns;
  resume(input.continued);
  auto allocation = input.allocations.begin();
  const bool has_launches = input.launches != nullptr && !input.launches->empty();
  for (const EventRecord* range : input.begun) {
    for (; allocation != input.allocations.end() && (*allocation)->time_ns < range->start_ns;
         ++allocation) {
      add_allocation(**allocation);
    }
    if (range->key->kind == RangeKind::frame) [[unlikely]] {
      continue;
    }
    if (is_detached(*range)) [[unlikely]] {
      begin_detached(*range);
    } else {
      range->end_ns <= horizon_ns_ ? begin(*range, *range) : begin(as_known(*range), *range);
    }
    if (has_launches) [[unlikely]] {
      if (const auto launch = input.launches->find(range); launch != input.launches->end()) {
        add_device_time(launch->second);
      }
    }
  }
  for (; allocation != input.allocations.end(); ++allocation) {
    add_allocation(**allocation);
  }
  advance_to(input.complete_until_ns);
}

Nesting::Extras& Nesting::extras_of(Open& call) {
  if (!std::exchange(call.has_extras, true)) {
    call.extras = {};
  }
  return call.extras;
}

CallSink::Parent Nesting::parent() const {
  if (depth_ == 0) {
    return {};
  }
  const Open& outer = stack_[depth_ - 1];
  const RangeKind kind = outer.range.key->kind;
  return {.id = outer.id, .is_top_level = kind == RangeKind::step || is_aside(kind)};
}

EventRecord Nesting::as_known(EventRecord range) const {
  if (range.end_ns > horizon_ns_) [[unlikely]] {
    range.end_ns = kStillOpen;
    range.async = false;
  }
  return range;
}

Nesting::Open& Nesting::push() {
  if (depth_ == stack_.size()) [[unlikely]] {
    stack_.emplace_back();
  }
  return stack_[depth_++];
}

/// Open ranges were taken to enclose one another. Now that some of their ends are known, they are
/// nested again.
void Nesting::resume(Ranges continued) {
  Ranges rest = continued;
  std::erase_if(detached_, [&](const Detached& call) {
    const EventRecord* range = take_match(rest, call.range);
    if (range != nullptr && range->end_ns != kStillOpen) {
      sink_->count(call.id, {.total_ns = duration_of(*range)});
    }
    return range == nullptr || range->end_ns != kStillOpen;
  });

  const auto known = std::span(stack_).first(depth_);
  const auto first =
      std::ranges::find(known, kStillOpen, [](const Open& call) { return call.range.end_ns; });
  const std::size_t count = depth_;
  bool has_new_parent = false;
  depth_ = static_cast<std::size_t>(first - known.begin());
  for (std::size_t index = depth_; index < count; ++index) {
    Open call = stack_[index];
    const EventRecord* range = take_match(continued, call.range);
    if (range == nullptr) {
      pass_children_on(call, innermost());
      has_new_parent = true;
      continue;
    }
    call.range = as_known(*range);
    if (leave_ranges_outside(call.range) || has_new_parent) {
      call.id = sink_->move(call.id, parent());
    }
    has_new_parent = false;
    push() = call;
  }
}

void Nesting::begin(const EventRecord& range, const EventRecord& record) {
  leave_ranges_outside(range);
  if (Open* outer = innermost(); outer != nullptr && outer->has_extras) [[unlikely]] {
    follow_closure(*outer, range);
  }
  const RangeKind kind = range.key->kind;
  if (range.sequence >= 0 && kind == RangeKind::op) {
    // Autograd's sequence number moves on with each node that it makes.
    node_made_ns_ = range.sequence != sequence_ ? gradients_ns_ : node_made_ns_;
    sequence_ = range.sequence;
    gradients_ns_ = range.start_ns;
  }
  const CallId id = sink_->begin(record, parent());
  Open& call = push();
  call.range = range;
  call.id = id;
  call.child_count = 0;
  call.children_ns = 0;
  call.has_extras = false;
  if (kind == RangeKind::user && role_of(range) == Role::optimizer_step) [[unlikely]] {
    extras_of(call).is_optimizer = true;
    call.extras.updating_since_ns = range.start_ns;
  }
}

void Nesting::begin_detached(const EventRecord& range) {
  if (range.key->inferred) {
    return;
  }
  const CallId id = sink_->begin(range, {});
  if (range.end_ns == kStillOpen) {
    detached_.push_back({.range = range, .id = id});
  } else {
    sink_->count(id, {.total_ns = duration_of(range)});
  }
}

/// Finishes the open ranges that cannot be the parent of `range`. True if there were any.
bool Nesting::leave_ranges_outside(const EventRecord& range) {
  if (range.start_ns >= crossed_step_end_ns_) [[unlikely]] {
    finish_crossed_step();
  }
  const std::size_t depth_before = depth_;
  while (depth_ > 0 && !encloses(stack_[depth_ - 1].range, range)) {
    // Time that two crossing ranges share is self time only once: it goes to the later one.
    if (Open& outer = stack_[depth_ - 1]; range.start_ns < outer.range.end_ns && !as_torch_)
        [[unlikely]] {
      if (outer.range.key->kind == RangeKind::step && range.key->kind != RangeKind::step) {
        crossed_step_end_ns_ = outer.range.end_ns;
        break;
      }
      extras_of(outer).shared_ns += outer.range.end_ns - range.start_ns;
      outer.children_ns += outer.range.end_ns - range.start_ns;
    }
    finish_innermost();
  }
  return depth_ != depth_before;
}

/// A closure lasts from the optimizer's start, or its last update, until the first operator that
/// writes in place after one that had gradients on.
void Nesting::follow_closure(Open& optimizer, const EventRecord& child) const {
  Extras& extras = optimizer.extras;
  if (extras.is_optimizer && gradients_ns_ >= extras.updating_since_ns) {
    extras.closure_self_ns = child.start_ns - optimizer.range.start_ns - optimizer.children_ns;
    if (child.sequence < 0 && writes_in_place(child.key->name)) {
      extras.updating_since_ns = child.start_ns;
    }
  }
}

void Nesting::add_allocation(const AllocationRecord& allocation) {
  // torch gives a call the allocations of its last instant too.
  advance_to(allocation.time_ns - (as_torch_ ? 1 : 0));
  Open* owner = innermost();
  if (owner == nullptr) {
    return;
  }
  const bool owns = as_torch_ || is_operator_or_user_range(owner->range.key->kind) ||
                    (owner->range.key->kind == RangeKind::runtime && depth_ > 1 &&
                     is_operator_or_user_range(stack_[depth_ - 2].range.key->kind));
  Resources block;
  if (allocation.device < 0) {
    block.host_memory = figures_of_block(allocation.bytes);
  } else {
    block.device_memory = figures_of_block(allocation.bytes).net;
  }
  add_totals(extras_of(*owner).resources, block);
  if (!owns) {
    return;
  }
  const bool is_runtime_call = !as_torch_ && owner->range.key->kind == RangeKind::runtime;
  add_self_parts(extras_of(is_runtime_call ? stack_[depth_ - 2] : *owner).resources, block);

  constexpr std::size_t kDeepestSearch = 64;  // Keeps a trace of absurd depth linear.
  const Key* maker = &unowned_memory_key();
  for (std::size_t index = depth_ - std::min(depth_, kDeepestSearch); index < depth_; ++index) {
    if (const Key& key = *stack_[index].range.key; is_operator_or_user_range(key.kind)) {
      maker = &key;
      if (key.name.starts_with(kAtenPrefix)) {
        break;
      }
    }
  }
  sink_->claim(allocation, *maker);
}

/// The work belongs to the operator, range or step that made the runtime call.
void Nesting::add_device_time(std::int64_t time_ns) {
  for (Open& call : std::span(stack_).first(depth_) | std::views::reverse) {
    if (call.range.key->kind != RangeKind::runtime) {
      extras_of(call).resources.device_ns += {.total = time_ns, .self = time_ns};
      return;
    }
  }
}

void Nesting::advance_to(std::int64_t time_ns) {
  if (time_ns >= crossed_step_end_ns_) [[unlikely]] {
    finish_crossed_step();
  }
  while (depth_ > 0 && stack_[depth_ - 1].range.end_ns <= time_ns) {
    finish_innermost();
  }
}

/// Takes the step out from under the ranges that outlast it.
void Nesting::finish_crossed_step() {
  const std::int64_t end_ns = std::exchange(crossed_step_end_ns_, kStillOpen);
  while (depth_ > 0 && stack_[depth_ - 1].range.end_ns <= end_ns) {
    finish_innermost();
  }
  std::size_t above = depth_;
  while (above > 0 && stack_[above - 1].range.end_ns > end_ns) {
    --above;
  }
  if (above == 0) {
    return;
  }
  Open& step = stack_[above - 1];
  Open& crossing = stack_[above];
  const std::int64_t shared_ns = end_ns - crossing.range.start_ns;
  const std::int64_t open_child_ns =
      above + 1 < depth_ ? end_ns - stack_[above + 1].range.start_ns : 0;
  step.children_ns += shared_ns;
  extras_of(crossing).shared_ns += shared_ns;
  crossing.extras.lending_step = step.id;
  crossing.extras.lent_ns = shared_ns - crossing.children_ns - open_child_ns;
  for (Open& call : std::span(stack_).subspan(above, depth_ - above)) {
    add_totals(extras_of(step).resources, extras_of(call).resources);
  }
  const std::vector<Open> outlasting(stack_.begin() + static_cast<std::ptrdiff_t>(above),
                                     stack_.begin() + static_cast<std::ptrdiff_t>(depth_));
  depth_ = above;
  finish_innermost();
  for (const Open& call : outlasting) {
    push() = call;
  }
}

void Nesting::finish_innermost() {
  Open& call = stack_[--depth_];
  Open* outer = innermost();
  if (call.has_extras || call.range.async || !is_operator_or_user_range(call.range.key->kind) ||
      crossed_step_end_ns_ != kStillOpen) [[unlikely]] {
    finish_unusual(call);
    return;
  }
  const std::int64_t duration_ns = duration_of(call.range);
  const CallFigures figures{.total_ns = duration_ns,
                            .self_ns = std::max<std::int64_t>(duration_ns - call.children_ns, 0)};
  if (outer != nullptr) {
    outer->children_ns += duration_ns;
  }
  if (outer == nullptr || !folds(call, figures)) {
    sink_->count(call.id, figures);
  }
}

void Nesting::finish_unusual(Open& call) {
  Extras& extras = extras_of(call);
  Open* outer = innermost();
  extras.time.whole_ns = duration_of(call.range);
  if (call.range.async) {
    pass_children_on(call, outer);
    sink_->count(call.id, {.total_ns = extras.time.whole_ns});
    return;
  }
  if (is_aside(call.range.key->kind)) {
    set_aside(call.range);
  }
  // The time between a closure's operators is the user's, as it would be outside the optimizer.
  std::int64_t self_ns = std::max<std::int64_t>(extras.time.whole_ns - call.children_ns, 0);
  std::int64_t closure_ns = 0;
  if (extras.is_optimizer && node_made_ns_ >= call.range.start_ns) {
    closure_ns = gradients_ns_ >= extras.updating_since_ns
                     ? self_ns
                     : std::clamp<std::int64_t>(extras.closure_self_ns, 0, self_ns);
  }
  self_ns -= closure_ns;
  if (extras.twin != kNoCall) {
    self_ns += extras.twin_self_ns;
    add_self_parts(extras.resources, extras.twin_resources);
  }
  const CallFigures figures{
      .total_ns = extras.time.own_ns(),
      .self_ns = self_ns,
      .resources = &extras.resources,
      .step_time = call.range.key->kind == RangeKind::step ? &extras.time : nullptr};
  if (outer != nullptr) {
    const std::int64_t end_ns = std::min(call.range.end_ns, outer->range.end_ns);
    outer->children_ns += end_ns - call.range.start_ns - extras.shared_ns - closure_ns;
    add_totals(extras_of(*outer).resources, extras.resources);
  }
  if (outer == nullptr || !folds(call, figures)) {
    sink_->count(call.id, figures);
  }
}

/// A step's total leaves out hooks, validation and compilation; other totals only compilation.
void Nesting::set_aside(const EventRecord& range) {
  const RangeKind kind = range.key->kind;
  bool is_inside_another = false;
  for (Open& outer : std::span(stack_).first(depth_) | std::views::reverse) {
    const RangeKind outer_kind = outer.range.key->kind;
    if (outer_kind == RangeKind::step ? !is_inside_another : kind == RangeKind::compilation) {
      extras_of(outer).time.set_aside(kind, duration_of(range));
    }
    if (outer_kind == kind) {
      break;
    }
    is_inside_another = is_inside_another || is_aside(outer_kind);
  }
}

/// For a range that turned out to be async, or was withdrawn, after it had been given children.
void Nesting::pass_children_on(Open& call, Open* outer) {
  Extras& extras = extras_of(call);
  release_twin(call);
  if (extras.lending_step != kNoCall) {
    sink_->add_self_time(extras.lending_step, extras.lent_ns);
  }
  if (outer != nullptr && call.child_count > 0) {
    release_twin(*outer);
    outer->child_count += call.child_count;
    outer->children_ns +=
        std::max<std::int64_t>(call.children_ns - (extras.shared_ns - extras.lent_ns), 0);
    add_totals(extras_of(*outer).resources, extras.resources);
  }
}

/// Adds `call` to the children of the innermost open call. True if it is not to be counted now,
/// because it may be the same call as one round it, seen again on its way through the dispatcher.
bool Nesting::folds(const Open& call, const CallFigures& figures) {
  Open& outer = stack_[depth_ - 1];
  if (outer.has_extras) [[unlikely]] {
    release_twin(outer);
  }
  const Key& key = *call.range.key;
  const auto hand_to = [&](Open& host) -> Extras& {
    Extras& extras = extras_of(host);
    extras.twin_total_ns = figures.total_ns;
    extras.twin_self_ns = figures.self_ns;
    extras.twin_resources = figures.resources != nullptr ? *figures.resources : Resources{};
    return extras;
  };
  if (++outer.child_count == 1 && is_same_operation(*outer.range.key, key)) [[unlikely]] {
    hand_to(outer).twin = call.id;
    return true;
  }
  // A Python dispatch mode gets each operator and calls it again.
  if (depth_ > 1 && outer.range.key->name == kDispatchModeName &&
      is_same_operation(*stack_[depth_ - 2].range.key, key)) [[unlikely]] {
    Open& original = stack_[depth_ - 2];
    release_twin(original);
    add_self_parts(original.extras.resources, hand_to(original).twin_resources);
    original.children_ns -= figures.self_ns;
    return true;
  }
  return false;
}

void Nesting::release_twin(Open& call) {
  if (call.has_extras && call.extras.twin != kNoCall) {
    Extras& extras = call.extras;
    sink_->count(std::exchange(extras.twin, kNoCall), {.total_ns = extras.twin_total_ns,
                                                       .self_ns = extras.twin_self_ns,
                                                       .resources = &extras.twin_resources});
  }
}

}  // namespace stepscope::detail
