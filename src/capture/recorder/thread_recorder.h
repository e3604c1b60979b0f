#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "capture/recorder/commons.h"
#include "capture/recorder/key_hasher.h"
#include "capture/recorder/range_stack.h"
#include "capture/recorder/spin_lock.h"
#include "capture/recorder/stage_tracker.h"
#include "capture/recorder/thread_results.h"

namespace stepscope::detail {

class ThreadSet;

/// What is being done with the ranges that a thread begins.
enum class Intake : std::uint8_t { off, on_trial, on };

using BlockTime = std::function<std::int64_t()>;

inline constexpr auto kNoInputs = [](auto& /*key*/) {};

/// Records one thread for one capture. Any thread may call it; all but the thread itself do so
/// rarely, so its lock is as good as uncontended.
///
/// A range can outlive both its thread and its capture, so this stays alive until each `begin`
/// that returned true has had its `end` or `forget`.
class ThreadRecorder : public std::enable_shared_from_this<ThreadRecorder> {
 public:
  ThreadRecorder(Commons& commons, std::weak_ptr<ThreadSet> set,
                 std::shared_ptr<const ThreadInfo> thread);

  /// False if the range is not to be recorded. `add_inputs` is given a `KeyHasher` and, for a new
  /// key, a `KeyWords`. `now` is called last, to leave our own work out. Without `facts`, it has no
  /// owner and no FLOPs, and pays for neither.
  template <class AddInputs, class Now>
  [[gnu::always_inline]] bool begin(OpenRange& range, std::string_view name,
                                    const AddInputs& add_inputs, const Now& now,
                                    const CallFacts* facts = nullptr) {
    KeyHasher hasher(name);
    add_inputs(hasher);

    const std::scoped_lock lock(lock_);
    if (!accepting_ && !get_ready_for(range.kind)) [[unlikely]] {
      return false;
    }
    const bool off_host = facts != nullptr && facts->off_host;
    const Place& place = find_place(range, name, facts);
    const bool counts_work = facts != nullptr && facts->countable && !place.counted;
    const KeyContext context{.kind = range.kind,
                             .in_validation = in_validation_,
                             .top_level = stack_.at_top_level() || range.kind == RangeKind::step,
                             .phase = phase_,
                             .stage = place.stage,
                             .in_backward = place.in_backward,
                             .counts_work = counts_work,
                             .off_host = counts_work && off_host,
                             .owner = facts != nullptr ? place.owner : Owner{}};
    const std::uint64_t hash = hasher.finish(context);
    const KeyTable::Slot* slot = results_->table().find_in_turn(hash);
    if (slot == nullptr) [[unlikely]] {
      slot = name == kCompilationName ? begin_compilation(range)
                                      : add_key(hash, name, context, add_inputs);
      if (slot == nullptr) {
        return false;
      }
    }
    if (facts != nullptr) {
      range.place.counted = range.place.counted || slot->has_work;
      if (facts->finds_owner && slot->can_own) {
        range.place.owner.range = slot->key->id + 1;
      }
    }
    stack_.push(range, *slot, hasher.name_hash());
    ++ranges_owed_;
    ++ranges_begun_;
    range.start_ns = now();
    return true;
  }

  /// `async` is for a range that is marked so, or that ends on another thread.
  void end(OpenRange& range, std::int64_t end_ns, bool async) {
    std::shared_ptr<ThreadRecorder> last_owner;  // Destroyed after the lock is released.
    const std::scoped_lock lock(lock_);
    settle_one(last_owner);
    if (range.open) [[likely]] {
      stack_.finish(range, end_ns, async);
      if (range.activity != Activity::none) {
        stages_.log(range, end_ns);
      }
    }
  }

  /// Ends a range without counting it.
  void forget(OpenRange& range);

  /// Null unless the range is open.
  [[nodiscard]] HeldKey key_of(const OpenRange& range) const;

  // Python frames have keys and events, but no statistics, and are nobody's parent. No other thread
  // may record meanwhile, since the flush that it might start could miss an event's key.
  HeldKey frame_key(std::string_view name, const Key* caller);
  void add_bare_event(const Key& key, std::int64_t start_ns, std::int64_t end_ns);

  /// Follows a block whether or not operators are being recorded. If they are, the open ranges are
  /// charged. `now` is called only if events are kept.
  void add_block(std::int64_t address, std::int64_t bytes, const BlockTime& now);
  /// `bytes` counts only if the block is unknown.
  void free_block(std::int64_t address, std::int64_t bytes, const BlockTime& now);

  /// Makes this the thread whose operators are a step's forward and optimizer.
  void lead();
  /// Ends the lead, if it has it, and hands over as `StageTracker::move_to` does.
  bool move_stretches_to(std::vector<Stretch>& stretches);
  void add_inferred(Stage stage, std::int64_t start_ns, std::int64_t end_ns);

  [[nodiscard]] bool takes_operators();
  [[nodiscard]] std::int64_t thread_id() const { return thread_id_; }

  /// Turning a trial `on` keeps it. Turning it `off` discards it, and cuts the other open ranges
  /// at `now_ns`. In the same instant, the events so far move to `segment` unless it is null.
  void set_intake(Intake intake, std::int64_t now_ns, Segment* segment);
  /// Takes no new ranges until the next `set_intake`, but lets the open ones end.
  void mute();
  /// While off, it takes steps and other spans, but no operators or user ranges.
  void set_collecting(bool collecting);
  void set_validation(bool in_validation);
  /// Null for none.
  void set_phase(const Key* phase);

  [[nodiscard]] std::int64_t ranges_begun() const;
  /// The statistics since the last flush, and the events since the last segment.
  void copy_to(RowSnapshot& rows, Segment& segment) const;
  /// Decides what is undecided, and moves the statistics to `rows`.
  void end_cycle(RowStore& rows);
  /// As `end_cycle`, for a thread that records no more, with the rows credited to `heir`.
  void retire(RowStore& rows, std::shared_ptr<const ThreadInfo> heir);
  /// Moves the statistics out and frees the table, at any point in a step.
  void flush(RowStore& rows, RowStore& trial_rows);

  void note_thread_exit() { exited_ = true; }
  /// True once the thread has gone and left no range open.
  [[nodiscard]] bool is_spent() const;

  /// Frees the results, and never touches the capture again. The intake must be off.
  void close();

 private:
  [[gnu::always_inline]] const Place& find_place(OpenRange& range, std::string_view name,
                                                 const CallFacts* facts) {
    Place& place = range.place = stack_.place();
    range.activity = Activity::none;
    if (range.kind > RangeKind::user) [[unlikely]] {
      return place = {};
    }
    const bool updates = facts != nullptr && facts->finds_owner && find_owner(range, name, *facts);
    if (!place.settled) {
      const Role role = role_of(name);
      stages_.classify(range, role, updates, phase_ != 0 || in_validation_);
      place.in_aten = role == Role::aten;
    } else if (!place.in_aten) {
      place.in_aten = name.starts_with(kAtenPrefix);
    }
    return place;
  }

  /// True if the call updates a watched parameter.
  bool find_owner(OpenRange& range, std::string_view name, const CallFacts& facts);
  void log_bare_event(const Key& key, std::int64_t start_ns, std::int64_t end_ns);
  /// Returns the maker.
  const Key* charge_block(std::int64_t bytes);
  void note_block(std::int64_t address, std::int64_t bytes, const BlockTime& now);

  template <class AddInputs>
  [[gnu::noinline, gnu::cold]] const KeyTable::Slot* add_key(std::uint64_t hash,
                                                             std::string_view name,
                                                             KeyContext context,
                                                             const AddInputs& add_inputs) {
    add_inputs(results_->table().start_key(name, context));
    const KeyTable::Slot* slot = results_->table().add(hash, name, context);
    if (slot != nullptr) {
      results_->charge_for(*slot->key);
    }
    // The next range then takes the slow way in, so no other range has to check.
    accepting_ = accepting_ && !commons_->keys->growth().is_full();
    return slot;
  }

  /// Brings `accepting_` up to date, and says whether a range of this kind may begin.
  bool accepts(RangeKind kind);
  /// As `accepts`, but if the tables are full it first lets go of the lock and has them flushed.
  bool get_ready_for(RangeKind kind);
  /// Its name is filed under another kind than it begins with, so `begin` never finds it: an
  /// operator pays nothing for this case.
  [[gnu::cold]] const KeyTable::Slot* begin_compilation(OpenRange& range);

  void settle_one(std::shared_ptr<ThreadRecorder>& last_owner) {
    if (--ranges_owed_ == 0 && keep_alive_) [[unlikely]] {
      last_owner = std::move(keep_alive_);
    }
  }

  mutable SpinLock lock_;
  bool accepting_ = false;  ///< True only if any range may begin at once.
  bool taking_ = false;
  bool collecting_ = true;
  bool in_validation_ = false;
  std::uint32_t phase_ = 0;
  std::int64_t ranges_owed_ = 0;
  std::int64_t ranges_begun_ = 0;
  std::shared_ptr<ThreadRecorder> keep_alive_;
  std::int64_t thread_id_;
  std::uint64_t torch_id_;
  Commons* commons_;
  std::unique_ptr<ThreadResults> results_;
  RangeStack stack_{*results_};
  StageTracker stages_{*results_, commons_->passes};
  std::atomic<bool> exited_{false};
  std::weak_ptr<ThreadSet> set_;
};

}  // namespace stepscope::detail
