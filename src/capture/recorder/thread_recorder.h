#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "capture/recorder/key_hasher.h"
#include "capture/recorder/range_stack.h"
#include "capture/recorder/spin_lock.h"
#include "capture/recorder/thread_results.h"

namespace stepscope::detail {

/// What is being done with the ranges that a thread begins.
enum class Intake : std::uint8_t { off, on_trial, on };

inline constexpr auto kNoInputs = [](auto& /*key*/) {};

/// Records one thread for one capture. Any thread may call it; all but the thread itself do so
/// rarely, so its lock is as good as uncontended.
///
/// A range can outlive both its thread and its capture, so this stays alive until each `begin`
/// that returned true has had its `end` or `forget`.
class ThreadRecorder : public std::enable_shared_from_this<ThreadRecorder> {
 public:
  ThreadRecorder(KeyRegistry& keys, EventStore& store, std::shared_ptr<const ThreadInfo> thread);

  /// False if the range is not to be recorded. `add_inputs` is given a `KeyHasher` and, for a new
  /// key, a `KeyWords`. `now` is called last, to leave our own work out.
  template <class AddInputs, class Now>
  [[gnu::always_inline]] bool begin(OpenRange& range, std::string_view name,
                                    const AddInputs& add_inputs, const Now& now) {
    KeyHasher hasher(name);
    add_inputs(hasher);

    const std::scoped_lock lock(lock_);
    if (!accepting_ && !accepts(range.kind)) [[unlikely]] {
      return false;
    }
    const KeyContext context{.kind = range.kind,
                             .in_validation = in_validation_,
                             .top_level = stack_.at_top_level() || range.kind == RangeKind::step,
                             .phase = phase_};
    const std::uint64_t hash = hasher.finish(context);
    const KeyTable::Slot* slot = results_->table().find(hash);
    if (slot == nullptr) [[unlikely]] {
      slot = name == kCompilationName ? begin_compilation(range)
                                      : add_key(hash, name, context, add_inputs);
      if (slot == nullptr) {
        return false;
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
    }
  }

  /// Ends a range without counting it.
  void forget(OpenRange& range);

  // Python frames have keys and events, but no statistics, and are nobody's parent.
  const Key* frame_key(std::string_view name, const Key* caller);
  void add_frame(const Key& frame, std::int64_t start_ns, std::int64_t end_ns);

  /// Charges the open ranges. False if operators are not being recorded.
  bool add_allocation(std::int64_t bytes);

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
  void copy_to(std::vector<StatisticsEntry>& entries, Segment& segment, Cycles cycles) const;
  void end_cycle();

  void note_thread_exit() { exited_ = true; }
  /// True once the thread has gone and left no range open.
  [[nodiscard]] bool is_spent() const;

  /// Frees the results, and never touches the capture again. The intake must be off.
  void close();

 private:
  template <class AddInputs>
  [[gnu::noinline, gnu::cold]] const KeyTable::Slot* add_key(std::uint64_t hash,
                                                             std::string_view name,
                                                             KeyContext context,
                                                             const AddInputs& add_inputs) {
    add_inputs(results_->table().start_key(name, context));
    const KeyTable::Slot* slot = results_->table().add(hash, name, context);
    if (slot != nullptr && slot->key->overflow) {
      results_->count_unkeyed_call();
    }
    return slot;
  }

  /// Brings `accepting_` up to date, and says whether a range of this kind may begin.
  bool accepts(RangeKind kind);
  /// Its name is filed under another kind than it begins with, so `begin` never finds it: an
  /// operator pays nothing for this case.
  [[gnu::cold]] const KeyTable::Slot* begin_compilation(OpenRange& range);

  void settle_one(std::shared_ptr<ThreadRecorder>& last_owner) {
    if (--ranges_owed_ == 0 && keep_alive_) [[unlikely]] {
      last_owner = std::move(keep_alive_);
    }
  }

  mutable SpinLock lock_;
  bool accepting_ = false;  ///< True only if every kind is taken; otherwise `accepts` decides.
  bool taking_ = false;
  bool collecting_ = true;
  bool in_validation_ = false;
  std::uint32_t phase_ = 0;
  std::int64_t ranges_owed_ = 0;
  std::int64_t ranges_begun_ = 0;
  std::shared_ptr<ThreadRecorder> keep_alive_;
  std::int64_t thread_id_;
  std::unique_ptr<ThreadResults> results_;
  RangeStack stack_{*results_};
  std::atomic<bool> exited_{false};
};

}  // namespace stepscope::detail
