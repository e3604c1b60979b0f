#include "accounting/phase_splitter.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace stepscope::detail {
namespace {

/// Of two marked spans, the inner one wins.
bool yields_to(const PhaseClaim& left, const PhaseClaim& right) {
  return std::tie(left.precedence, left.time.start_ns, right.time.end_ns) <
         std::tie(right.precedence, right.time.start_ns, left.time.end_ns);
}

Precedence precedence_of_span(RangeKind kind) {
  if (kind == RangeKind::validation) {
    return Precedence::validation;
  }
  return kind == RangeKind::compilation ? Precedence::compilation : Precedence::marked;
}

}  // namespace

void PhaseSplitter::add(const Batch& batch) {
  claims_.clear();
  stored_claims_.clear();
  backward_elsewhere_.clear();
  collectives_.clear();
  marked_communication_.clear();
  inferred_.clear();
  spans_.clear();
  const bool starts_step = !std::exchange(is_in_step_, batch.step && !batch.step->ends);
  if (!batch.step) {
    return;
  }
  if (starts_step) {
    step_ = {.steps = 1};
  }
  const Interval time{std::max(batch.time.start_ns, batch.step->start_ns), batch.time.end_ns};

  const ThreadRecords no_records;
  const ThreadRecords* loop_thread = &no_records;
  for (const ThreadRecords& thread : batch.threads) {
    const bool is_loop_thread = thread.thread.get() == batch.step->loop_thread;
    loop_thread = is_loop_thread ? &thread : loop_thread;
    std::int64_t inside_until_ns = INT64_MIN;
    for (const Ranges ranges : {thread.continued, thread.begun}) {
      for (const EventRecord* range : ranges) {
        if (range->key->kind != RangeKind::op || range->async ||
            (!is_loop_thread && range->start_ns >= inside_until_ns)) [[unlikely]] {
          gather(*range, is_loop_thread, inside_until_ns);
        }
      }
    }
  }

  if (stored_claims_.empty()) {
    std::vector<std::int64_t> collective_ends;
    for (const EventRecord* range : collectives_) {
      collective_ends.push_back(range->end_ns);
      claims_.push_back({.time = interval_of(*range),
                         .precedence = Precedence::collective,
                         .phase = Phase::communication});
    }
    std::ranges::sort(collective_ends);
    std::ranges::sort(backward_elsewhere_, {}, &Interval::start_ns);
    inference_.add({.loop_thread = loop_thread,
                    .time = time,
                    .starts_step = starts_step,
                    .ends_step = batch.step->ends,
                    .backward_elsewhere = backward_elsewhere_,
                    .collective_ends = collective_ends},
                   claims_);
  }
  claims_.insert(claims_.end(), stored_claims_.begin(), stored_claims_.end());
  split(time);
}

/// Notes what needs no inference, and what the inference must know of other threads.
void PhaseSplitter::gather(const EventRecord& range, bool is_loop_thread,
                           std::int64_t& inside_until_ns) {
  const Key& key = *range.key;
  if (key.name == name_of(Phase::communication) && !key.inferred) {
    marked_communication_.push_back(&range);
  }
  if (key.inferred) {
    stored_claims_.push_back({.time = interval_of(range),
                              .precedence = Precedence::forward,
                              .phase = phase_named(key.name)});
  } else if (is_span(key.kind) && !key.is_marked_span()) {
    claims_.push_back({.time = interval_of(range),
                       .precedence = Precedence::backward_call,
                       .phase = Phase::backward});
  } else if (is_span(key.kind) || key.kind == RangeKind::compilation) {
    claims_.push_back(
        {.time = interval_of(range), .precedence = precedence_of_span(key.kind), .span = &key});
  } else if (const Role role = role_of(range); role == Role::collective) {
    collectives_.push_back(&range);
  } else if (passes_phase_on(role) && !is_loop_thread) {
    inside_until_ns = std::max(inside_until_ns, range.end_ns);
    if (role == Role::backward_node) {
      backward_elsewhere_.push_back(interval_of(range));
    }
  }
}

void PhaseSplitter::split(Interval time) {
  std::ranges::stable_sort(claims_, {},
                           [](const PhaseClaim& claim) { return claim.time.start_ns; });
  std::vector<PhaseClaim> open{{.time = time}};  // A heap, with the winner first.
  auto next = claims_.begin();
  for (std::int64_t now_ns = time.start_ns; now_ns < time.end_ns;) {
    for (; next != claims_.end() && next->time.start_ns <= now_ns; ++next) {
      open.push_back(*next);
      std::ranges::push_heap(open, yields_to);
    }
    while (open.front().time.end_ns <= now_ns) {
      std::ranges::pop_heap(open, yields_to);
      open.pop_back();
    }
    const std::int64_t next_ns = next != claims_.end() ? next->time.start_ns : time.end_ns;
    const std::int64_t until_ns = std::min({open.front().time.end_ns, next_ns, time.end_ns});
    credit(open.front(), {now_ns, until_ns});
    now_ns = until_ns;
  }
}

void PhaseSplitter::credit(const PhaseClaim& winner, Interval time) {
  spans_.push_back({.time = time, .phase = winner.phase, .marked = winner.span});
  step_.time_ns[spans_.back().name()] += time.length();
  if (winner.span != nullptr) {
    return;
  }
  const bool is_inferred = winner.phase != Phase::none;
  if (!inferred_.empty() && inferred_.back().phase == winner.phase &&
      inferred_.back().time.end_ns == time.start_ns) {
    inferred_.back().time.end_ns = time.end_ns;
  } else if (is_inferred) {
    inferred_.push_back({.time = time, .phase = winner.phase});
  }
}

}  // namespace stepscope::detail
