#include "capture/recorder/range_stack.h"

#include <utility>

namespace stepscope::detail {
namespace {

OpenRange::Extras& extras_of(OpenRange& range) {
  if (!std::exchange(range.has_extras, true)) {
    range.extras = {};
  }
  return range.extras;
}

/// `range` ends while ranges that began inside it are still open.
void claim_inner_time(OpenRange& range, std::int64_t end_ns) {
  if (range.kind == RangeKind::step) {
    // A user's range round the call to step(), which will count this time as its own.
    OpenRange& inner = *range.inner;
    range.children_ns += end_ns - inner.start_ns;
    inner.lender = range.statistics;
    inner.borrowed_ns = end_ns - inner.start_ns - inner.children_ns;
    return;
  }
  // Most likely they are async, and then what ran under them ran directly under `range`.
  for (OpenRange* inner = range.inner; inner != nullptr; inner = inner->inner) {
    range.children_ns += inner->children_ns - std::exchange(inner->claimed_ns, inner->children_ns);
  }
}

}  // namespace

bool RangeStack::in_compilation() const {
  const OpenRange* range = innermost_;
  while (range != nullptr && range->kind != RangeKind::compilation) {
    range = range->outer;
  }
  return range != nullptr;
}

const Key* RangeStack::add_allocation(std::int64_t bytes) {
  const std::int64_t allocated = std::max<std::int64_t>(bytes, 0);
  const Key* maker = at_top_level() ? nullptr : innermost_->key;
  for (OpenRange* range = innermost_; range != nullptr; range = range->outer) {
    const bool is_owner = range == innermost_ && !at_top_level();
    MemoryFigures& figures = extras_of(*range).bytes;
    figures.net += {.total = bytes, .self = is_owner ? bytes : 0};
    figures.allocated += {.total = allocated, .self = is_owner ? allocated : 0};
    figures.peak = std::max(figures.peak, figures.net.total);
    maker = range->place.in_aten && maker != nullptr ? range->key : maker;
  }
  return maker;
}

void RangeStack::forget(OpenRange& range) {
  unlink(range);
  release_twin(range);
  if (range.lender != nullptr) {
    range.lender->self_ns += range.borrowed_ns;
  }
  if (OpenRange* parent = range.outer; parent != nullptr && range.child_count > 0) {
    release_twin(*parent);
    parent->child_count += range.child_count;
    parent->children_ns += range.children_ns - range.claimed_ns;
    parent->aside_ns += range.aside_ns;
  }
}

void RangeStack::forget_trial() {
  for (OpenRange* const* last : {&innermost_, &last_detached_}) {
    while (*last != nullptr && results_->is_on((*last)->trial)) {
      forget(**last);
    }
  }
}

void RangeStack::cut(std::int64_t end_ns) {
  for (OpenRange* const* last : {&innermost_, &last_detached_}) {
    while (OpenRange* range = *last) {
      finish(*range, end_ns, range->detached && range->kind != RangeKind::phase);
      results_->count_cut_range();
    }
  }
}

void RangeStack::finish_unusual(OpenRange& range, std::int64_t end_ns, bool async) {
  const std::int64_t duration_ns = end_ns - range.start_ns;
  if (async || range.detached) {
    forget(range);
    results_->add_sample(range.trial, *range.statistics, duration_ns, 0);
    results_->add_bytes(range.trial, *range.statistics, extras_of(range).bytes);
    return;
  }
  if (range.inner != nullptr) {
    claim_inner_time(range, end_ns);
  }
  unlink(range);
  if (range.kind == RangeKind::compilation) {
    for (OpenRange* outer = range.outer; outer != nullptr; outer = outer->outer) {
      extras_of(*outer).compilation_ns += duration_ns;
    }
  }
  const std::int64_t left_out_ns =
      range.kind == RangeKind::step ? range.aside_ns : extras_of(range).compilation_ns;
  if (is_aside(range.kind)) {
    range.aside_ns = duration_ns;
  }
  count_nested(range, duration_ns, std::max<std::int64_t>(duration_ns - left_out_ns, 0));
  count_bytes(range);
}

/// After `count_nested`, which decides whether the range waits to be folded.
void RangeStack::count_bytes(OpenRange& range) {
  MemoryFigures bytes = extras_of(range).bytes;
  bytes.net.self += range.extras.twin_bytes.net.self;
  bytes.allocated.self += range.extras.twin_bytes.allocated.self;
  if (range.outer != nullptr && range.outer->twin != nullptr) {
    extras_of(*range.outer).twin_bytes = bytes;
  } else {
    results_->add_bytes(range.trial, *range.statistics, bytes);
  }
}

void RangeStack::release_twin(OpenRange& range) {
  if (Statistics* twin = std::exchange(range.twin, nullptr)) {
    results_->add_sample(range.trial, *twin, range.twin_duration_ns, range.twin_self_ns);
    if (range.has_extras) {
      results_->add_bytes(range.trial, *twin, std::exchange(range.extras.twin_bytes, {}));
    }
  }
}

void RangeStack::unlink(OpenRange& range) {
  if (range.inner != nullptr) {
    range.inner->outer = range.outer;
  } else {
    (range.detached ? last_detached_ : innermost_) = range.outer;
  }
  if (range.outer != nullptr) {
    range.outer->inner = range.inner;
  }
  range.open = false;
}

}  // namespace stepscope::detail
