#include "accounting/accounting.h"

#include <algorithm>
#include <utility>

#include "accounting/request_phases.h"

namespace stepscope::detail {
namespace {

/// On all threads, in order of start.
std::vector<const EventRecord*> spans_of(const Batch& batch, RangeKind kind) {
  std::vector<const EventRecord*> spans;
  for (const ThreadRecords& thread : batch.threads) {
    for (const Ranges ranges : {thread.continued, thread.begun}) {
      for (const EventRecord* range : ranges) {
        if (range->key->kind == kind) {
          spans.push_back(range);
        }
      }
    }
  }
  std::ranges::stable_sort(spans, {}, &EventRecord::start_ns);
  return spans;
}

const EventRecord* span_at(Ranges spans, std::int64_t time_ns) {
  const auto found = std::ranges::find_if(spans, [&](const EventRecord* span) {
    return span->start_ns <= time_ns && time_ns < span->end_ns;
  });
  return found != spans.end() ? *found : nullptr;
}

/// Of training. A pass that `stepscope run` found is known only by its span.
double flops_in(const Batch& batch) {
  std::optional<std::vector<const EventRecord*>> passes;
  double flops = 0;
  for (const ThreadRecords& thread : batch.threads) {
    for (const EventRecord* range : thread.begun) {
      if (const Key& key = *range->key; key.work && !key.in_validation) {
        if (!passes) {
          passes = spans_of(batch, RangeKind::validation);
        }
        flops += span_at(*passes, range->start_ns) == nullptr ? key.work->flops : 0;
      }
    }
  }
  return flops;
}

}  // namespace

void add_allocations(AllocationsByThread& lists, std::span<const AllocationRecord> allocations,
                     bool as_torch) {
  for (const AllocationRecord& allocation : allocations) {
    if (!allocation.is_note()) {
      lists[as_torch ? 0 : allocation.thread].push_back(&allocation);
    }
  }
}

Accounting::Accounting(const RunInfo& run)
    : as_torch_(run.source == Source::torch_trace),
      rows_have_memory_(run.memory_steps == 0),
      memory_(run) {}

void Accounting::add(const Batch& batch, Accounts& accounts) {
  phases_.add(batch);
  collectives_.add(batch, phases_.collectives());
  std::vector<const Key*> makers(batch.allocations.size());
  add_threads(batch, accounts, makers);
  add_work(batch, accounts.rows);
  if (!makers.empty()) {
    add_unowned_memory(batch, accounts.rows, makers);
  }
  memory_.add(batch, makers, phases_.spans());

  const double flops = batch.step ? step_flops_ + flops_in(batch) : 0;
  step_flops_ = batch.step && !batch.step->ends ? flops : 0;
  if (batch.step && batch.step->ends && batch.step->counts) {
    accounts.totals.flops += flops;
    accounts.totals.phases.add(phases_.step());
    if (batch.step->is_marked && batch.step->number < kDetailedSteps) {
      (batch.step->number == 0 ? accounts.totals.first_step_phases : accounts.totals.early_phases)
          .add(phases_.step());
    }
    collectives_.add_step_to(accounts.totals.collectives, batch.step->number);
  }
}

void Accounting::go_back_to(Accounting earlier) {
  earlier.memory_.follow(memory_);
  *this = std::move(earlier);
}

void Accounting::add_threads(const Batch& batch, Accounts& accounts, std::span<const Key*> makers) {
  AllocationsByThread allocations;
  add_allocations(allocations, batch.allocations, as_torch_);
  LaunchTimes launches;
  for (const DeviceWork* work : batch.work) {
    if (work->launch.record != nullptr && work->key->kind != RangeKind::device_range) {
      launches[work->launch.record] += work->self_ns();
    }
  }
  const std::vector<const EventRecord*> outside =
      batch.step ? std::vector<const EventRecord*>() : spans_of(batch, RangeKind::outside);
  for (const ThreadRecords& records : batch.threads) {
    std::vector<InferredSpan> of_requests;
    if (!batch.step) {
      of_requests = split_requests(records, batch.time,
                                   [&](const EventRecord& /*request*/, const PhaseTotals& phases) {
                                     accounts.totals.phases.add(phases);
                                   });
    }
    const auto own = allocations.find(as_torch_ ? 0 : records.thread->id);
    // torch records only the threads that work for the loop, apart from its loaders' workers.
    const bool works_for_loop =
        batch.step && (records.thread.get() == batch.step->loop_thread ||
                       (as_torch_ && !records.thread->name.starts_with(kLoaderThreadPrefix)));
    const auto account = threads_.try_emplace(records.thread, as_torch_).first;
    account->second.add(
        records,
        {.continued = records.continued,
         .begun = records.begun,
         .allocations = own != allocations.end() ? std::span(own->second)
                                                 : std::span<const AllocationRecord*>(),
         .launches = &launches,
         .horizon_ns = batch.horizon_ns,
         .complete_until_ns = batch.complete_until_ns},
        {.inferred = works_for_loop ? phases_.inferred() : of_requests,
         .outside = outside,
         .is_in_step = batch.step.has_value(),
         .step = batch.step && batch.step->is_marked
                     ? StepRange{.first = batch.step->number, .last = batch.step->number}
                     : StepRange()},
        {.rows = &accounts.rows,
         .totals = &accounts.totals,
         .makers = makers,
         .first_allocation = batch.allocations.data(),
         .has_memory = rows_have_memory_});
    if (records.is_last) {
      threads_.erase(account);
    }
  }
}

void Accounting::add_unowned_memory(const Batch& batch, RowTable& rows,
                                    std::span<const Key*> makers) const {
  std::map<std::int64_t, std::shared_ptr<const ThreadInfo>> threads;
  for (const ThreadRecords& records : batch.threads) {
    threads[records.thread->id] = records.thread;
  }
  const std::vector<const EventRecord*> passes = spans_of(batch, RangeKind::validation);
  const std::vector<const EventRecord*> outside = spans_of(batch, RangeKind::outside);
  for (std::size_t index = 0; index < makers.size(); ++index) {
    const AllocationRecord& allocation = batch.allocations[index];
    if (makers[index] != nullptr || allocation.is_note() ||
        allocation.thread == AllocationRecord::kNotRecorded) {
      continue;
    }
    makers[index] = &unowned_memory_key();
    if (!rows_have_memory_) {
      continue;
    }
    std::shared_ptr<const ThreadInfo>& thread = threads[allocation.thread];
    thread = thread ? thread : std::make_shared<ThreadInfo>(ThreadInfo{.id = allocation.thread});
    const EventRecord* part = span_at(outside, allocation.time_ns);
    const RowId id{.key = makers[index],
                   .thread = thread.get(),
                   .in_validation = span_at(passes, allocation.time_ns) != nullptr,
                   .outside = part != nullptr ? outside_named(part->key->name) : Outside::no};
    StatisticsEntry& entry = rows[rows.find(id, thread)].entry;
    entry.statistics.add(0, 0);
    if (allocation.device < 0) {
      entry.statistics.memory += figures_of_block(allocation.bytes);
    } else {
      entry.device_memory += figures_of_block(allocation.bytes).net;
    }
  }
}

void Accounting::add_work(const Batch& batch, RowTable& rows) {
  for (const DeviceWork* work : batch.work) {
    std::shared_ptr<const ThreadInfo>& stream = streams_[work->stream];
    stream = stream ? stream : std::make_shared<ThreadInfo>(describe_stream(work->stream));
    StatisticsEntry& entry =
        rows[rows.find({.key = work->key, .thread = stream.get()}, stream)].entry;
    entry.statistics.add(work->duration_ns(), 0);
    entry.device_ns += {.total = work->duration_ns(), .self = work->self_ns()};
  }
}

}  // namespace stepscope::detail
