#include "accounting/thread_account.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {

void ThreadAccount::add(const ThreadRecords& records, const NestingInput& input,
                        const Setting& setting, const Output& output) {
  thread_ = &records.thread;
  output_ = output;
  inferred_ = setting.inferred;
  outside_ = setting.outside;
  is_in_step_ = setting.is_in_step;
  step_ = setting.step;
  resume(records.continued);
  RowTable& rows = *output.rows;
  auto open_row = open_rows_.begin();
  nesting_.for_each_id([&](CallId& id, const EventRecord& range) {
    RowId row = (open_row++)->id;
    // A cut may come in the middle of a call, before it is known to be in no step.
    if (!outside_.empty() && row.outside == Outside::no && row.key->kind == RangeKind::op) {
      const Outside part = outside_named(outside_.front()->key->name);
      row.outside = part == Outside::setup || range.start_ns >= outside_.front()->start_ns
                        ? part
                        : Outside::no;
    }
    id = rows.find(row, *thread_);
  });

  std::uint64_t no_counter = 0;
  late_counter_ = &no_counter;
  nesting_.add(input, *this);
  ++*std::exchange(late_counter_, nullptr);

  open_rows_.clear();
  nesting_.for_each_id([&](CallId id, const EventRecord& /*range*/) {
    open_rows_.push_back({.id = rows[id].id, .key = rows[id].key});
  });
}

void ThreadAccount::resume(Ranges continued) {
  spans_.clear();
  validation_until_ns_ = requests_until_ns_ = INT64_MIN;
  const bool outer_was_open = outer_.end_ns == kStillOpen;
  outer_.end_ns = outer_was_open ? INT64_MIN : outer_.end_ns;
  for (const EventRecord* range : continued) {
    if (range->key->is_marked_span()) {
      open_span(*range);
    } else if (range->key->kind == RangeKind::step) {
      requests_until_ns_ = std::max(requests_until_ns_, range->end_ns);
    } else if (outer_was_open && range->start_ns == outer_.start_ns &&
               passes_phase_on(role_of(*range))) {
      outer_.end_ns = std::max(outer_.end_ns, range->end_ns);
    }
  }
}

void ThreadAccount::open_span(const EventRecord& span) {
  if (span.key->kind != RangeKind::outside) {
    spans_.push_back(&span);
  }
  if (span.key->kind == RangeKind::validation) {
    validation_until_ns_ = span.end_ns;
  }
}

[[gnu::flatten]] CallId ThreadAccount::begin(const EventRecord& range, Parent parent) {
  const Key& key = *range.key;
  while (!spans_.empty() && spans_.back()->end_ns <= range.start_ns) {
    spans_.pop_back();
  }
  const Phase phase = range.start_ns < outer_.end_ns ? outer_phase_ : find_phase(range);
  const bool is_marked = !spans_.empty() && key.kind != RangeKind::step;
  const RowId id{.key = key.row_key(),
                 .span = is_marked ? spans_.back()->key : nullptr,
                 .thread = thread_->get(),
                 .phase = is_marked ? Phase::none : phase,
                 .is_top_level = parent.is_top_level || key.kind == RangeKind::step,
                 .in_backward = phase == Phase::backward,
                 .in_validation = range.start_ns < validation_until_ns_,
                 .outside = is_in_step_ ? Outside::no : find_outside(range)};
  if (key.is_marked_span()) [[unlikely]] {
    open_span(range);
  }
  if (key.in_validation || id.in_validation != 0) [[unlikely]] {
    count_validation_nodes(range);
  } else {
    validation_sequence_ = -1;
  }
  return output_.rows->find(id, *thread_);
}

/// For a range that is inside no other that passes its phase on.
Phase ThreadAccount::find_phase(const EventRecord& range) {
  const Role role = role_of(range);
  Phase phase = phase_of(role);
  if (phase == Phase::none &&
      (range.key->kind == RangeKind::op || range.key->kind == RangeKind::runtime)) {
    while (!inferred_.empty() && inferred_.front().time.end_ns <= range.start_ns) {
      inferred_ = inferred_.subspan(1);
    }
    // The other phases show by the role of a range on the thread that is in them.
    if (!inferred_.empty() && inferred_.front().time.start_ns <= range.start_ns &&
        (inferred_.front().phase == Phase::forward ||
         inferred_.front().phase == Phase::optimizer)) {
      phase = inferred_.front().phase;
    }
  }
  if (passes_phase_on(role) && (!range.async || range.has_children)) {
    outer_ = interval_of(range);
    outer_phase_ = phase;
  }
  return phase;
}

/// A thread that serves no request may be working for those that do, so its calls are in the rows.
Outside ThreadAccount::find_outside(const EventRecord& range) {
  if (range.key->kind == RangeKind::step) {
    serves_requests_ = true;
    requests_until_ns_ = std::max(requests_until_ns_, range.end_ns);
    return Outside::no;
  }
  while (!outside_.empty() && outside_.front()->end_ns <= range.start_ns) {
    outside_ = outside_.subspan(1);
  }
  if (!outside_.empty() && outside_.front()->start_ns <= range.start_ns) {
    return outside_named(outside_.front()->key->name);
  }
  return serves_requests_ && range.start_ns >= requests_until_ns_ ? Outside::between_steps
                                                                  : Outside::no;
}

void ThreadAccount::count_validation_nodes(const EventRecord& range) {
  StepTotals& totals = *output_.totals;
  if (role_of(range) == Role::backward_node) {
    totals.validation_runs_backward = true;
  } else if (range.key->kind == RangeKind::op && range.sequence >= 0) {
    totals.validation_nodes +=
        validation_sequence_ >= 0 && range.sequence > validation_sequence_ ? 1 : 0;
    // Autocast makes a node for each weight that it casts, even under no_grad.
    validation_sequence_ = range.key->name == "aten::_to_copy" ? -1 : range.sequence;
  }
}

void ThreadAccount::count(CallId call, const CallFigures& figures) {
  StatisticsEntry& entry = (*output_.rows)[call].entry;
  ++*late_counter_;
  late_counter_ = &entry.statistics.add_all_but_bucket(figures.total_ns, figures.self_ns);
  __builtin_prefetch(late_counter_, 1);
  entry.steps.add(step_);
  if (figures.resources != nullptr) {
    entry.statistics.memory +=
        output_.has_memory ? figures.resources->host_memory : MemoryFigures{};
    entry.device_memory += figures.resources->device_memory;
    entry.device_ns += figures.resources->device_ns;
  }
}

void ThreadAccount::add_self_time(CallId call, std::int64_t time_ns) {
  (*output_.rows)[call].entry.statistics.self_ns += time_ns;
}

void ThreadAccount::claim(const AllocationRecord& allocation, const Key& maker) {
  const Key*& known =
      output_.makers[static_cast<std::size_t>(&allocation - output_.first_allocation)];
  if (!as_torch_ || allocation.thread == (*thread_)->id) {
    known = &maker;
  } else if (known == nullptr) {
    known = &unowned_memory_key();  // It is in this call's figures, but another thread made it.
  }
}

CallId ThreadAccount::move(CallId call, Parent parent) {
  RowId id = (*output_.rows)[call].id;
  id.is_top_level = parent.is_top_level || id.key->kind == RangeKind::step;
  return output_.rows->find(id, *thread_);
}

}  // namespace stepscope::detail
