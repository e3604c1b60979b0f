#include "capture/recorder/thread_log.h"

#include <algorithm>
#include <utility>

#include "capture/recorder/thread_set.h"

namespace stepscope::detail {

ThreadLog::ThreadLog(SharedTables& shared, std::weak_ptr<ThreadSet> set, ThreadInfo thread)
    : keys_(*shared.keys),
      owners_(shared.owners, short_thread_id(thread.torch_id)),
      shared_(&shared),
      set_(std::move(set)),
      thread_(std::make_shared<const ThreadInfo>(std::move(thread))) {}

LoggedRange ThreadLog::begin_span(RangeStart start, std::string_view name, std::int64_t now_ns) {
  const std::scoped_lock lock(lock_);
  if (next_ == limit_ && !get_ready(start.kind, now_ns)) {
    return {};
  }
  const KeyCache::Slot& slot =
      keys_.label(name, {.kind = start.kind, .in_validation = settings_.in_validation});
  if (start.kind != RangeKind::phase) {
    owners_.enter(LoggedRange(next_), block_.get(), {});  // No call in it has an owner outside it.
  }
  return append(start, slot, [now_ns] { return now_ns; });
}

LoggedRange ThreadLog::insert_span(RangeStart start, std::string_view name, Interval time) {
  const std::scoped_lock lock(lock_);
  if (next_ == limit_ && !get_ready(start.kind, kStillOpen)) {
    return {};
  }
  const auto later = split_runs_at(time.start_ns);
  const auto place = later - pending_.runs.begin();
  const LoggedRange range =
      append(start, keys_.label(name, {.kind = start.kind}), [&] { return time.start_ns; });
  range.end(time.end_ns);
  finish_run();
  std::rotate(pending_.runs.begin() + place, pending_.runs.end() - 1, pending_.runs.end());
  return range;
}

void ThreadLog::visit_since(std::int64_t since_ns,
                            const std::function<bool(const EventRecord&)>& visit) {
  const std::scoped_lock lock(lock_);
  for (auto run = split_runs_at(since_ns); run != pending_.runs.end(); ++run) {
    for (EventRecord& logged : run->records) {
      const LoggedRange range(&logged);
      const LoggedRange::End end = range.read_end();
      EventRecord record;
      range.copy_start_to(record);
      record.end_ns = end.time_ns;
      if (!end.is_withdrawn && !visit(record)) {
        return;
      }
    }
  }
}

std::int64_t ThreadLog::last_start_ns() const {
  const std::scoped_lock lock(lock_);
  return next_ != run_begin_ ? (next_ - 1)->start_ns : kStillOpen;
}

HeldKey ThreadLog::frame_key(std::string_view name, const Key* caller) {
  const auto add_caller = [caller](auto& key) {
    if (caller != nullptr) {
      key.add_caller(caller->id);
    }
  };
  const KeyContext context{.kind = RangeKind::frame};
  KeyHasher hasher(name);
  add_caller(hasher);
  const std::scoped_lock lock(lock_);
  return hold(*find_key(hasher.finish(context), name, context, add_caller)->key);
}

void ThreadLog::add_frame(HeldKey key, std::int64_t start_ns, std::int64_t end_ns) {
  const std::scoped_lock lock(lock_);
  pending_.extras.frames.push_back({.key = key.get(), .start_ns = start_ns, .end_ns = end_ns});
  if (key.use_count() > 0) {
    pending_.extras.keys.push_back(std::move(key));
  }
}

void ThreadLog::add_allocation(std::int64_t address, std::int64_t bytes, std::int64_t now_ns,
                               HeldKey site) {
  const std::scoped_lock lock(lock_);
  if (shared_ == nullptr) {
    return;
  }
  is_used_ = true;
  pending_.allocations.push_back({.time_ns = now_ns,
                                  .thread = id_if_recording(),
                                  .bytes = bytes,
                                  .address = address,
                                  .key = std::move(site)});
  if (pending_.allocations.size() % LogBlock::kRecords == 1) {
    ++shared_->blocks_since_cut;
    ask_for_cut(now_ns);
  }
}

HeldKey ThreadLog::call_site(const CallFacts& facts) {
  const std::scoped_lock lock(lock_);
  return shared_ != nullptr ? hold(*keys_.call_site(facts).key) : nullptr;
}

void ThreadLog::add_notes(std::span<const NotedBlock> notes, std::int64_t now_ns) {
  const std::scoped_lock lock(lock_);
  if (shared_ == nullptr) {
    return;
  }
  is_used_ = true;
  for (const NotedBlock& block : notes) {
    const KeyContext of_layer{.owner = {.layer = block.layer}};
    pending_.allocations.push_back(
        {.time_ns = now_ns,
         .thread = id_if_recording(),
         .bytes = block.bytes,
         .address = block.address,
         .device = block.device,
         .key = block.layer != 0 ? hold(*keys_.label(kMemoryName, of_layer).key) : nullptr,
         .note = block.note,
         .is_older = block.is_older});
  }
}

bool ThreadLog::takes_operators() {
  const std::scoped_lock lock(lock_);
  return is_taking_operators();
}

std::int64_t ThreadLog::ranges_begun() const {
  const std::scoped_lock lock(lock_);
  return ranges_before_run_ + (next_ - run_begin_);
}

bool ThreadLog::is_unused() const {
  const std::scoped_lock lock(lock_);
  return !is_used_;
}

void ThreadLog::set(Settings settings) {
  const std::scoped_lock lock(lock_);
  settings_ = settings;
  limit_ = next_;
}

void ThreadLog::set_muted(bool is_muted) {
  const std::scoped_lock lock(lock_);
  is_muted_ = is_muted;
  limit_ = next_;
}

ThreadCut ThreadLog::cut(Settings settings, bool frees_keys, std::int64_t until_ns) {
  const std::scoped_lock lock(lock_);
  settings_ = settings;
  limit_ = next_;
  finish_run();
  owners_.hold_blocks(pending_.runs);
  const auto later_runs = split_runs_at(until_ns);
  ThreadCut cut = std::exchange(pending_, {});
  const auto later_allocations =
      std::ranges::lower_bound(cut.allocations, until_ns, {}, &AllocationRecord::time_ns);
  pending_.runs.assign(later_runs, cut.runs.end());
  pending_.allocations.assign(later_allocations, cut.allocations.end());
  cut.runs.erase(later_runs, cut.runs.end());
  cut.allocations.erase(later_allocations, cut.allocations.end());
  pending_.allocations.reserve(std::min<std::size_t>(cut.allocations.size(), 4096));
  cut.thread = thread_;
  cut.has_exited = has_exited_ && pending_.runs.empty() && pending_.allocations.empty();
  cut.extras.new_key_bytes = keys_.take_new_bytes();
  if (frees_keys || cut.has_exited) {
    keys_.move_to(cut.extras.keys);
  }
  return cut;
}

ThreadCut ThreadLog::peek() const {
  ThreadCut cut = pending_;
  cut.thread = thread_;
  if (next_ != run_begin_) {
    cut.runs.push_back({.block = block_, .records = {run_begin_, next_}});
  }
  return cut;
}

void ThreadLog::close() {
  const std::scoped_lock lock(lock_);
  finish_run();
  owners_.clear();
  keys_.move_to(pending_.extras.keys);
  settings_ = {};
  pending_ = {};
  compilation_ = {};
  block_.reset();
  run_begin_ = next_ = limit_ = nullptr;
  shared_ = nullptr;
}

const KeyCache::Slot* ThreadLog::add_key(std::uint64_t hash, std::string_view name,
                                         std::array<std::uint64_t, 2> packed_context,
                                         const std::function<void(KeyWords&)>& add_inputs) {
  const KeyContext context = KeyContext::unpack(packed_context);
  // The rules for special names are here, where only keys that are never found pay for them.
  const bool is_call = is_operator_or_user_range(context.kind);
  if (is_call && is_hidden(name)) {
    return nullptr;
  }
  if (is_call && name.starts_with(kStepPrefix)) {
    return &keys_.label(kStepName, context);  // torch's own steps share one row, as in its tables.
  }
  const KeyCache::Slot* slot = nullptr;
  if (is_call && name == kCompilationName) {
    compilation_ = {.range = LoggedRange(next_), .block = block_};
    slot = &keys_.label(name, {.kind = RangeKind::compilation});
  } else {
    add_inputs(keys_.start_key(name, context));
    slot = &keys_.add(hash);
  }
  if (is_call) {
    limit_ = next_ + 1;  // The range after this one checks whether the tables are full.
  }
  return slot;
}

bool ThreadLog::get_ready(RangeKind kind, std::int64_t now_ns) {
  if (is_on() && now_ns != kStillOpen) {
    ask_for_cut(now_ns);
  }
  const bool takes_all = is_taking_operators();
  if (!takes_all && (!is_on() || is_operator_or_user_range(kind))) {
    return false;
  }
  if (!block_ || next_ == block_->records.data() + LogBlock::kRecords) {
    finish_run();
    block_ = shared_->blocks->take();
    run_begin_ = next_ = block_->records.data();
    ++shared_->blocks_since_cut;
    is_used_ = true;
  }
  limit_ = takes_all ? block_->records.data() + LogBlock::kRecords : next_ + 1;
  return true;
}

void ThreadLog::ask_for_cut(std::int64_t now_ns) {
  if (!shared_->needs_cut()) {
    return;
  }
  // The set's lock comes before any thread's. The session may end while we hold neither.
  lock_.unlock();
  const std::unique_ptr<SpinLock, void (*)(SpinLock*)> relock(&lock_,
                                                              [](SpinLock* lock) { lock->lock(); });
  if (const std::shared_ptr<ThreadSet> set = set_.lock()) {
    set->make_room(now_ns);
  }
}

bool ThreadLog::is_taking_operators() {
  if (compilation_.range && !compilation_.range.is_open()) {
    compilation_ = {};
  }
  return is_on() && settings_.takes_operators && !compilation_.range;
}

std::int64_t ThreadLog::id_if_recording() {
  return next_ != limit_ || is_taking_operators() ? thread_->id : AllocationRecord::kNotRecorded;
}

std::vector<LoggedRun>::iterator ThreadLog::split_runs_at(std::int64_t time_ns) {
  finish_run();
  std::vector<LoggedRun>& runs = pending_.runs;
  const auto run = std::ranges::partition_point(
      runs, [&](const LoggedRun& each) { return each.records.back().start_ns < time_ns; });
  if (run == runs.end() || run->records.front().start_ns >= time_ns) {
    return run;
  }
  const std::span<EventRecord> records = run->records;
  const auto later = std::ranges::lower_bound(records, time_ns, {}, &EventRecord::start_ns);
  run->records = {records.begin(), later};
  return runs.insert(run + 1, {.block = run->block, .records = {later, records.end()}});
}

void ThreadLog::finish_run() {
  if (next_ != run_begin_) {
    pending_.runs.push_back({.block = block_, .records = {run_begin_, next_}});
    block_->used = static_cast<std::size_t>(next_ - block_->records.data());
    ranges_before_run_ += next_ - run_begin_;
    run_begin_ = next_;
  }
}

}  // namespace stepscope::detail
