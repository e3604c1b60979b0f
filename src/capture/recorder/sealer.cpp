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

void Sealer::seal_allocations(SealedCut& sealed) {
  for (AllocationRecord& record : sealed.allocations) {
    if (!(record.is_note() ? seal_note(record) : seal_allocation(record))) {
      record = {};
    } else if (sealed.point.verdict == Verdict::discarded) {
      record.thread = AllocationRecord::kNotRecorded;
    }
  }
  std::erase_if(sealed.allocations,
                [](const AllocationRecord& each) { return each.bytes == 0 && !each.is_note(); });
}

/// Gives a free its block's size, and any record the bytes alive after it.
bool Sealer::seal_allocation(AllocationRecord& allocation) {
  if (allocation.bytes > 0) {
    live_bytes_ += allocation.bytes -
                   std::exchange(blocks_[allocation.address], {.bytes = allocation.bytes}).bytes;
  } else if (const auto block = blocks_.find(allocation.address); block == blocks_.end()) {
    allocation.total_allocated = live_bytes_;
    return allocation.bytes != 0;
  } else if (block->second.is_adopted) {
    // No row has its allocation, so none has its free either, as in torch's tables.
    allocation.note = BlockNote::gone;
    return seal_note(allocation);
  } else {
    allocation.bytes = -block->second.bytes;
    live_bytes_ += allocation.bytes;
    blocks_.erase(block);
  }
  allocation.total_allocated = live_bytes_;
  return true;
}

bool Sealer::seal_note(AllocationRecord& note) {
  if (note.device >= 0) {
    return true;  // A device's allocations come from its own source, with their totals.
  }
  note.total_allocated = live_bytes_;
  if (note.note == BlockNote::refused) {
    return true;
  }
  auto found = blocks_.find(note.address);
  if (note.note == BlockNote::gone) {
    if (found == blocks_.end() || !found->second.is_adopted) {
      return false;
    }
    note.bytes = found->second.bytes;
    live_bytes_ -= note.bytes;
    blocks_.erase(found);
    return true;
  }
  if (found == blocks_.end()) {
    if (note.bytes <= 0) {
      return false;
    }
    found = blocks_.emplace(note.address, Block{.bytes = note.bytes, .is_adopted = true}).first;
    live_bytes_ += note.bytes;
  }
  Block& block = found->second;
  const bool is_known = note.note == BlockNote::written
                            ? block.note != BlockNote::none
                            : block.note == note.note && block.noted_layer == note.key.get();
  if (!is_known) {
    block.note = note.note;
    block.noted_layer = note.key.get();
  }
  return !is_known;
}

}  // namespace stepscope::detail
