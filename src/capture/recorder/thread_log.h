#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "base/spin_lock.h"
#include "capture/recorder/cut.h"
#include "capture/recorder/key_cache.h"
#include "capture/recorder/shared_tables.h"
#include "model/key_hasher.h"

namespace stepscope::detail {

class ThreadSet;

inline constexpr auto kNoInputs = [](auto& /*key*/) {};

/// One thread's records for one session. It only writes them down; the accounting reads them later,
/// on another thread. Others take its lock only to cut the log, so the lock is as good as free.
class ThreadLog {
 public:
  /// What other threads switch.
  struct Settings {
    bool is_on = false;
    bool takes_operators = true;  ///< If not, it still takes steps and other spans.
    bool in_validation = false;
  };

  ThreadLog(SharedTables& shared, std::weak_ptr<ThreadSet> set, ThreadInfo thread);

  /// The result is false if the range is not to be recorded. `add_inputs` is given a `KeyHasher`
  /// and, for a new key, a `KeyWords`. `now` is called last, to leave our own work out.
  template <class AddInputs, class Now>
  [[gnu::always_inline]] LoggedRange begin(RangeStart start, std::string_view name,
                                           const AddInputs& add_inputs, const Now& now) {
    KeyHasher hasher(name);
    add_inputs(hasher);
    const std::scoped_lock lock(lock_);
    if (next_ == limit_ && !get_ready(start.kind, now())) [[unlikely]] {
      return {};
    }
    const KeyContext context{.kind = start.kind, .in_validation = settings_.in_validation};
    const KeyCache::Slot* slot = find_key(hasher.finish(context), name, context, add_inputs);
    return slot != nullptr ? append(start, *slot, now) : LoggedRange();
  }

  /// The same, with the call's layer, user range, FLOPs and call site. `layer` is set to that
  /// layer.
  template <class AddInputs, class Now>
  [[gnu::always_inline]] LoggedRange begin(RangeStart start, std::string_view name,
                                           const AddInputs& add_inputs, const Now& now,
                                           const CallFacts& facts, LayerId& layer) {
    KeyHasher hasher(name);
    add_inputs(hasher);
    const std::scoped_lock lock(lock_);
    if (next_ == limit_ && !get_ready(start.kind, now())) [[unlikely]] {
      return {};
    }
    RangeContext own = owners_.outer_context();
    const bool updates = facts.finds_owner && owners_.find_owner(own, start, name, facts);
    const bool counts_work = facts.countable && !own.has_counted_work;
    const KeyContext context{.kind = start.kind,
                             .in_validation = settings_.in_validation,
                             .counts_work = counts_work,
                             .off_host = counts_work && facts.off_host,
                             .updates_parameter = updates,
                             .owner = own.owner};
    const std::uint32_t site = facts.finds_site ? find_site(own, start, name, facts) : 0;
    const auto add_site = [site](auto& key) {
      if (site != 0) {
        key.add_caller(site - 1);
      }
    };
    add_site(hasher);
    const KeyCache::Slot* slot = find_key(hasher.finish(context), name, context, [&](auto& key) {
      add_site(key);
      add_inputs(key);
    });
    if (slot == nullptr) {
      return {};
    }
    layer = own.owner.layer;
    own.has_counted_work = own.has_counted_work || slot->has_work;
    own.owner.range = facts.finds_owner && slot->can_own ? slot->key->id + 1 : own.owner.range;
    if (!start.is_async && !slot->is_async) {
      owners_.enter(LoggedRange(next_), block_.get(), own);
    }
    return append(start, *slot, now);
  }

  /// For a step, a phase, a hook or a validation pass.
  LoggedRange begin_span(RangeStart start, std::string_view name, std::int64_t now_ns);

  /// For a span that is found only after it began. `time.end_ns` may be `kStillOpen`.
  LoggedRange insert_span(RangeStart start, std::string_view name, Interval time);
  /// Visits the ranges that began at `since_ns` or later and have not been cut, in order, until
  /// `visit` returns false. No range can begin on the thread meanwhile.
  void visit_since(std::int64_t since_ns, const std::function<bool(const EventRecord&)>& visit);
  /// Of the range that began last. `kStillOpen` if that has been cut.
  [[nodiscard]] std::int64_t last_start_ns() const;

  // Python frames have keys and events, but no statistics, and are nobody's parent.
  HeldKey frame_key(std::string_view name, const Key* caller);
  void add_frame(HeldKey key, std::int64_t start_ns, std::int64_t end_ns);

  /// Follows a block whether or not operators are being recorded. For a free, `bytes` is negative,
  /// or 0 if the size is not known.
  void add_allocation(std::int64_t address, std::int64_t bytes, std::int64_t now_ns,
                      HeldKey site = {});
  /// The frame that stands for the thread's stack, which is for `add_allocation`. It may be null.
  HeldKey call_site(const CallFacts& facts);
  /// It never asks for a cut, so the caller may hold the session's lock.
  void add_notes(std::span<const NotedBlock> notes, std::int64_t now_ns);

  [[nodiscard]] const ThreadInfo* thread() const { return thread_.get(); }
  [[nodiscard]] bool takes_operators();
  [[nodiscard]] std::int64_t ranges_begun() const;
  void note_thread_exit() { has_exited_ = true; }
  [[nodiscard]] bool has_exited() const { return has_exited_; }
  /// True if there is nothing to cut, and never was.
  [[nodiscard]] bool is_unused() const;

  void set(Settings settings);
  /// While muted, it takes no new ranges, whatever its settings.
  void set_muted(bool is_muted);
  /// Hands over the records since the last cut and, in the same instant, takes the new settings.
  /// What began at `until_ns` or later is left for the next cut.
  ThreadCut cut(Settings settings, bool frees_keys, std::int64_t until_ns = kStillOpen);
  /// For `peek`, which leaves the records in the log.
  [[nodiscard]] std::unique_lock<SpinLock> lock() const { return std::unique_lock(lock_); }
  [[nodiscard]] ThreadCut peek() const;
  /// Lets go of the session for good.
  void close();

 private:
  template <class AddInputs>
  [[gnu::always_inline]] const KeyCache::Slot* find_key(std::uint64_t hash, std::string_view name,
                                                        KeyContext context,
                                                        const AddInputs& add_inputs) {
    const KeyCache::Slot* slot = keys_.find(hash);
    if (slot == nullptr) [[unlikely]] {
      return add_key(hash, name, {context.pack(), context.owner.pack()},
                     [&](KeyWords& words) { add_inputs(words); });
    }
    return slot;
  }

  /// As `RangeContext::site`. It also sets what the calls inside this one inherit.
  std::uint32_t find_site(RangeContext& context, RangeStart start, std::string_view name,
                          const CallFacts& facts) {
    std::uint32_t site = context.site = owners_.inherited_site(context, name, facts);
    if (site == 0) {
      site = keys_.call_site(facts).key->id + 1;
      // A compiled region, an autograd function or a user's range has the user's code inside it.
      const bool is_operator =
          start.kind == RangeKind::op && name.find("::") != std::string_view::npos;
      context.site = is_operator ? site : 0;
    }
    if (name == kCompiledBackwardName) [[unlikely]] {
      context.site = 0;  // It stands for a whole graph, whose calls each have their own line.
    }
    owners_.note_site(start, site);
    return site;
  }

  template <class Now>
  [[gnu::always_inline]] LoggedRange append(RangeStart start, const KeyCache::Slot& slot,
                                            const Now& now) {
    EventRecord* record = next_++;
    // The accounting's core read this memory last, so it is claimed well ahead of its use.
    __builtin_prefetch(reinterpret_cast<const char*>(record) + 256, 1);
    // Field by field: a whole record would be built on the stack, and reading it back stalls.
    record->key = slot.key;
    record->end_ns = kStillOpen;
    record->sequence = start.sequence;
    record->forward_thread = start.forward_thread & EventRecord::kForwardThreadMask;
    record->async = start.is_async || slot.is_async;
    record->has_children = 0;
    record->start_ns = now();
    return LoggedRange(record);
  }

  /// Null for a name that is left out. The context is packed so that callers keep it in registers.
  [[gnu::cold]] const KeyCache::Slot* add_key(std::uint64_t hash, std::string_view name,
                                              std::array<std::uint64_t, 2> packed_context,
                                              const std::function<void(KeyWords&)>& add_inputs);
  /// Makes room for one record, and says whether a range of this kind may begin. Without the time,
  /// which is `kStillOpen`, it asks for no cut.
  bool get_ready(RangeKind kind, std::int64_t now_ns);
  void ask_for_cut(std::int64_t now_ns);
  [[nodiscard]] bool is_on() const { return settings_.is_on && !is_muted_; }
  bool is_taking_operators();
  /// For an `AllocationRecord`.
  std::int64_t id_if_recording();
  void finish_run();
  /// Returns the first pending run that has only ranges from then on, splitting one if need be.
  std::vector<LoggedRun>::iterator split_runs_at(std::int64_t time_ns);

  mutable SpinLock lock_;
  Settings settings_;
  EventRecord* next_ = nullptr;
  /// The block's end or, to send the next range the slow way, `next_`. So an operator makes one
  /// check for a full block, full tables, a muted thread and a compilation.
  EventRecord* limit_ = nullptr;
  KeyCache keys_;

  std::shared_ptr<LogBlock> block_;
  EventRecord* run_begin_ = nullptr;
  std::int64_t ranges_before_run_ = 0;
  ThreadCut pending_;
  OwnerTracker owners_;
  PinnedRange compilation_;  ///< What runs inside it is tracing, and not the model's work.

  SharedTables* shared_;  ///< Null once closed.
  std::weak_ptr<ThreadSet> set_;
  std::shared_ptr<const ThreadInfo> thread_;
  bool is_muted_ = false;
  bool is_used_ = false;
  std::atomic<bool> has_exited_{false};
};

}  // namespace stepscope::detail
