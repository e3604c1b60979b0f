#include "accounting/replay.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "accounting/accounting.h"
#include "accounting/batch_cutter.h"
#include "accounting/request_phases.h"

namespace stepscope::detail {
namespace {

std::vector<AllocationRecord> allocations_in_order(const Segments& segments) {
  std::vector<AllocationRecord> allocations;
  for (const auto& segment : segments) {
    std::ranges::merge(segment->block_notes, segment->allocations, std::back_inserter(allocations),
                       {}, &AllocationRecord::time_ns, &AllocationRecord::time_ns);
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
  for_each_batch(events, find_steps(data, events), [&](Batch& batch) {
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
  std::map<const EventRecord*, PhaseTotals> of_requests;
  PhaseSplitter splitter;
  for_each_batch(events, steps, [&](const Batch& batch) {
    splitter.add(batch);
    if (batch.step) {
      phases.push_back(splitter.step());
      return;
    }
    for (const ThreadRecords& thread : batch.threads) {
      split_requests(thread, batch.time, [&](const EventRecord& request, const PhaseTotals& own) {
        of_requests[&request] = own;
      });
    }
  });
  for (const Step& step : std::span(steps).subspan(phases.size())) {
    phases.push_back(of_requests[step.mark]);
  }
  return phases;
}

}  // namespace stepscope::detail
