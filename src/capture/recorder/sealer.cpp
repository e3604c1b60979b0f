#include "capture/recorder/sealer.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {

std::size_t SealedCut::bytes() const {
  std::size_t bytes = sizeof(SealedCut) + (allocations.size() * sizeof(AllocationRecord));
  for (const SealedThread& thread : threads) {
    bytes += sizeof(SealedThread) + (thread.ranges.size() * sizeof(EventRecord)) +
             thread.extras.new_key_bytes;
  }
  return bytes;
}

SealedCut Sealer::seal(Cut cut) {
  const Verdict verdict = cut.point.verdict;
  if (verdict != Verdict::on_trial) {
    if (before_trial_ && verdict == Verdict::discarded) {
      threads_ = *std::move(before_trial_);
    }
    before_trial_.reset();
  } else if (!before_trial_) {
    before_trial_ = threads_;
  }

  SealedCut sealed{.point = std::move(cut.point)};
  sealed.start_ns = std::exchange(last_cut_ns_, sealed.point.time_ns);
  // Threads that have exited are in no cut, but another thread may yet end their ranges.
  for (Thread& thread : threads_) {
    if (thread.has_exited) {
      seal_ranges(thread, {}, sealed);
    }
  }
  auto known = threads_.begin();
  for (ThreadCut& own : cut.threads) {
    known = std::ranges::find(known, threads_.end(), own.thread, &Thread::info);
    known = known != threads_.end() ? known : threads_.insert(known, {.info = own.thread});
    known->has_exited = own.has_exited;
    if (verdict == Verdict::discarded) {
      own.runs.clear();
      own.extras.frames.clear();
    }
    seal_ranges(*known, own, sealed);
    ThreadExtras& extras = sealed.threads.back().extras;
    own.extras.keys.insert(own.extras.keys.end(), extras.keys.begin(), extras.keys.end());
    extras = std::move(own.extras);
    const auto earlier = std::ssize(sealed.allocations);
    sealed.allocations.insert(sealed.allocations.end(), own.allocations.begin(),
                              own.allocations.end());
    std::ranges::inplace_merge(sealed.allocations, sealed.allocations.begin() + earlier, {},
                               &AllocationRecord::time_ns);
  }
  std::erase_if(threads_,
                [](const Thread& thread) { return thread.has_exited && thread.open.empty(); });
  seal_allocations(sealed);
  return sealed;
}

[[gnu::flatten]] void Sealer::seal_ranges(Thread& thread, const ThreadCut& own, SealedCut& sealed) {
  SealedThread& result = sealed.threads.emplace_back(SealedThread{.thread = thread.info});
  std::size_t count = thread.open.size();
  // A thread may have begun a range between the reading of the clock and the cut.
  std::int64_t now_ns = sealed.point.time_ns;
  for (const LoggedRun& run : own.runs) {
    count += run.records.size();
    now_ns = std::max(now_ns, run.records.back().start_ns);
  }
  result.ranges.reserve(count);

  const auto add = [&](LoggedRange range, const std::shared_ptr<LogBlock>& block,
                       bool is_continued) {
    const LoggedRange::End end = range.read_end();
    if (end.is_withdrawn) [[unlikely]] {
      return;
    }
    EventRecord& record = result.ranges.emplace_back();
    range.copy_start_to(record);
    if (end.time_ns <= now_ns) [[likely]] {
      record.end_ns = std::max(end.time_ns, record.start_ns);  // Two cores' clocks differ a little.
      if (end.is_async && !record.async) [[unlikely]] {
        record.async = true;
        record.has_children = is_continued;
      }
    } else if (sealed.point.stops_recording) {
      record.end_ns = std::max(now_ns, record.start_ns);
      ++sealed.cut_ranges;
    } else {
      thread.open.push_back({.pinned = {.range = range, .block = block}, .key = hold(*record.key)});
    }
  };
  for (OpenRange& range : std::exchange(thread.open, {})) {
    add(range.pinned.range, range.pinned.block, true);
    result.extras.keys.push_back(std::move(range.key));
  }
  result.continued = result.ranges.size();
  for (const LoggedRun& run : own.runs) {
    for (EventRecord& record : run.records) {
      // Another core wrote it.
      __builtin_prefetch(reinterpret_cast<const char*>(&record) + 1024);
      add(LoggedRange(&record), run.block, false);
    }
  }
  result.is_last = thread.has_exited && thread.open.empty();
}

/// Gives each free its block's size, and each record the bytes alive after it.
void Sealer::seal_allocations(SealedCut& sealed) {
  for (AllocationRecord& allocation : sealed.allocations) {
    if (allocation.bytes > 0) {
      live_bytes_ +=
          allocation.bytes - std::exchange(block_sizes_[allocation.address], allocation.bytes);
    } else if (const auto block = block_sizes_.extract(allocation.address)) {
      allocation.bytes = -block->second;
      live_bytes_ -= block->second;
    }
    allocation.total_allocated = live_bytes_;
    if (sealed.point.verdict == Verdict::discarded) {
      allocation.thread = AllocationRecord::kNotRecorded;
    }
  }
  std::erase_if(sealed.allocations, [](const AllocationRecord& each) { return each.bytes == 0; });
}

}  // namespace stepscope::detail
