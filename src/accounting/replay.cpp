#include "accounting/replay.h"

#include <algorithm>
#include <utility>

#include "accounting/accounting.h"

namespace stepscope::detail {
namespace {

/// Cuts stored events into a batch for each step, and for each stretch before, between and after.
class BatchCutter {
 public:
  explicit BatchCutter(const OrderedEvents& events) {
    for (const OrderedThread& thread : events) {
      threads_.push_back({.info = thread.info, .rest = thread.events});
    }
  }

  void for_each_batch(const std::vector<Step>& steps, const auto& visit) {
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Step& step = steps[index];
      visit(cut(step.host.start_ns, std::nullopt));
      visit(cut(step.host.end_ns,
                BatchStep{.number = step.number.value_or(static_cast<std::int64_t>(index)),
                          .is_marked = step.number.has_value(),
                          .loop_thread = step.loop_thread,
                          .start_ns = step.host.start_ns,
                          .counts = !step.is_stub}));
    }
    visit(cut(kStillOpen - 1, std::nullopt));
  }

 private:
  struct Thread {
    std::shared_ptr<const ThreadInfo> info{};
    Ranges rest{};
    Ranges last_begun{};
    std::vector<const EventRecord*> continued{};
  };

  Batch cut(std::int64_t end_ns, std::optional<BatchStep> step) {
    Batch batch{.time = {std::exchange(now_ns_, end_ns), end_ns}, .step = step};
    const auto is_over = [&](const EventRecord* range) {
      return range->end_ns <= batch.time.start_ns;
    };
    for (Thread& thread : threads_) {
      std::erase_if(thread.continued, is_over);
      std::ranges::remove_copy_if(thread.last_begun, std::back_inserter(thread.continued), is_over);
      const auto end = std::ranges::lower_bound(thread.rest, end_ns, {}, &EventRecord::start_ns);
      thread.last_begun = {thread.rest.begin(), end};
      thread.rest = {end, thread.rest.end()};
      if (!thread.continued.empty() || !thread.last_begun.empty()) {
        // The loop's thread comes first, as it does live, so that rows come in the same order.
        const bool is_first = step && thread.info.get() == step->loop_thread;
        batch.threads.insert(
            is_first ? batch.threads.begin() : batch.threads.end(),
            {.thread = thread.info, .continued = thread.continued, .begun = thread.last_begun});
      }
    }
    return batch;
  }

  std::vector<Thread> threads_;
  std::int64_t now_ns_ = INT64_MIN;
};

std::vector<AllocationRecord> allocations_in_order(const Segments& segments) {
  std::vector<AllocationRecord> allocations;
  for (const auto& segment : segments) {
    allocations.insert(allocations.end(), segment->allocations.begin(), segment->allocations.end());
  }
  if (!std::ranges::is_sorted(allocations, {}, &AllocationRecord::time_ns)) {
    std::ranges::stable_sort(allocations, {}, &AllocationRecord::time_ns);
  }
  return allocations;
}

using LaunchedAt = std::pair<std::int64_t, const DeviceWork*>;

std::vector<LaunchedAt> work_in_order_of_launch(const DeviceActivity& device) {
  std::vector<LaunchedAt> work;
  for (const DeviceWork& piece : device.work) {
    const EventRecord* launch = piece.launch.record;
    work.emplace_back(launch != nullptr ? launch->start_ns : piece.start_ns, &piece);
  }
  for (const DeviceWork& range : device.ranges) {
    work.emplace_back(range.start_ns, &range);
  }
  std::ranges::stable_sort(work, {}, &LaunchedAt::first);
  return work;
}

}  // namespace

void account_for_events(ProfileData& data) {
  const OrderedEvents events = order_events(data.segments);
  const std::vector<AllocationRecord> allocations = allocations_in_order(data.segments);
  const std::vector<LaunchedAt> work = work_in_order_of_launch(data.device);
  auto next_allocation = allocations.begin();
  auto next_work = work.begin();

  const auto keys = std::make_shared<RowKeys>();
  Accounts accounts(keys);
  Accounting accounting(data.run);
  BatchCutter(events).for_each_batch(find_steps(data, events), [&](Batch batch) {
    const auto later = std::ranges::lower_bound(next_allocation, allocations.end(),
                                                batch.time.end_ns, {}, &AllocationRecord::time_ns);
    batch.allocations = {std::exchange(next_allocation, later), later};
    for (; next_work != work.end() && next_work->first < batch.time.end_ns; ++next_work) {
      batch.work.push_back(next_work->second);
    }
    accounting.add(batch, accounts);
  });

  data.entries.clear();
  for (RowTable::Row& row : accounts.rows.take_rows()) {
    if (row.entry.statistics.count > 0) {
      data.entries.push_back(std::move(row.entry));
    }
  }
  data.totals = std::move(accounts.totals);
  data.memory = accounting.memory();
  data.key_storage = std::make_shared<std::pair<std::shared_ptr<const void>, decltype(keys)>>(
      std::move(data.key_storage), keys);
}

std::vector<PhaseTotals> split_into_phases(const OrderedEvents& events,
                                           const std::vector<Step>& steps) {
  std::vector<PhaseTotals> phases;
  PhaseSplitter splitter;
  BatchCutter(events).for_each_batch(steps, [&](const Batch& batch) {
    splitter.add(batch);
    if (batch.step) {
      phases.push_back(splitter.step());
    }
  });
  return phases;
}

}  // namespace stepscope::detail
