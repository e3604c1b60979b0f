#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "accounting/batch.h"
#include "base/spin_lock.h"

namespace stepscope::detail {

/// A range's record in its thread's log. The record is written when the range begins; ending it is
/// one store, which any thread may make at any time, even after the session has ended.
class LoggedRange {
 public:
  struct End {
    std::int64_t time_ns;  ///< `kStillOpen` while it runs.
    bool is_async;
    bool is_withdrawn;
  };

  LoggedRange() = default;
  explicit LoggedRange(EventRecord* record) : record_(record) {}

  /// False for a range that is not being recorded.
  explicit operator bool() const { return record_ != nullptr; }

  /// The record may be reused as soon as it has ended. `time_ns` must not be negative.
  void end(std::int64_t time_ns, bool is_async = false) const {
    store(is_async ? ~time_ns : time_ns);
  }
  /// Ends it as if it had never begun.
  void withdraw() const { store(kWithdrawn); }

  [[nodiscard]] End read_end() const {
    const std::int64_t word = std::atomic_ref(record_->end_ns).load(std::memory_order_acquire);
    return {.time_ns = word < 0 ? ~word : word,
            .is_async = word < 0,
            .is_withdrawn = word == kWithdrawn};
  }
  [[nodiscard]] bool is_open() const {
    return std::atomic_ref(record_->end_ns).load(std::memory_order_acquire) == kStillOpen;
  }
  /// As it was written. Another thread may be writing the end, so that is left open.
  void copy_start_to(EventRecord& copy) const {
    copy.key = record_->key;
    copy.start_ns = record_->start_ns;
    copy.end_ns = kStillOpen;
    copy.sequence = record_->sequence;
    copy.forward_thread = record_->forward_thread;
    copy.async = record_->async;
    copy.has_children = 0;
  }

 private:
  static constexpr std::int64_t kWithdrawn = INT64_MIN;

  void store(std::int64_t word) const {
    std::atomic_ref(record_->end_ns).store(word, std::memory_order_release);
  }

  EventRecord* record_ = nullptr;
};

struct LogBlock {
  static constexpr std::size_t kRecords = 512;

  alignas(64) std::array<EventRecord, kRecords> records;
  std::size_t used = 0;  ///< Set when its thread moves on.
  LogBlock* next = nullptr;
};

/// A range with the block that keeps its record readable.
struct PinnedRange {
  LoggedRange range{};
  std::shared_ptr<LogBlock> block{};
};

/// Recycles blocks. Safe to call from any thread.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  /// If the block is released while a range in it is open, it lives until that range has ended.
  std::shared_ptr<LogBlock> take();

 private:
  void give_back(LogBlock* block) noexcept;

  SpinLock lock_;
  std::array<std::unique_ptr<LogBlock>, 64> spares_;
  std::size_t spare_count_ = 0;
};

}  // namespace stepscope::detail
