#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace stepscope::detail {

/// About what one thread's row takes, with its histogram.
inline constexpr std::size_t kRowBytes = 1024;
/// A key counts against `max_keys` once more for each of these in its size.
inline constexpr std::size_t kLargeKeyBytes = 4096;

/// Every limit on a session's keys and rows. None depends on the number of threads.
struct KeyLimits {
  explicit KeyLimits(std::size_t max_keys) : keys(std::min(max_keys, std::size_t{1} << 28U)) {}

  /// Keys that have rows of their own.
  std::size_t keys;
  /// Folded keys of operators that still have their ranges, stack and marked phase.
  std::size_t operators_in_context = std::max<std::size_t>(keys / 2, 1024);
  /// Folded keys of operators that have only a name, a layer and an inferred phase.
  std::size_t operators = std::max<std::size_t>(2 * keys, 16384);
  /// Each of those two limits for ranges, phases and hooks, whose names may change in every step.
  std::size_t ranges = std::max<std::size_t>(keys / 16, 4);
  /// Pairs of key and thread.
  std::size_t rows = std::max<std::size_t>(4 * keys, 16384);
  /// New rows and keys in the tables of all threads together, between two flushes.
  std::size_t table_bytes = std::max(4 * keys * kRowBytes, std::size_t{1} << 20U);
};

/// Counts the bytes of a session's new rows and keys, to tell when the threads' tables must be
/// flushed. Safe to call from any thread.
class TableGrowth {
 public:
  explicit TableGrowth(const KeyLimits& limits) : limit_(limits.table_bytes) {}

  /// Returns the total before, which also serves to order rows by age.
  std::uint64_t add(std::size_t bytes) { return total_.fetch_add(bytes); }
  [[nodiscard]] std::uint64_t total() const { return total_; }
  void note_flush(std::uint64_t total_before) { flushed_ = total_before; }

  /// A flush takes milliseconds, so it is first asked for between steps, where no call pays for it.
  [[nodiscard]] bool is_nearly_full() const { return unflushed() > limit_ / 8 * 7; }
  [[nodiscard]] bool is_full() const { return unflushed() > limit_; }

 private:
  [[nodiscard]] std::uint64_t unflushed() const {
    const std::uint64_t flushed = flushed_;  // Read first, so that it cannot exceed the total.
    return total_ - flushed;
  }

  std::size_t limit_;
  std::atomic<std::uint64_t> total_{0};
  std::atomic<std::uint64_t> flushed_{0};
};

}  // namespace stepscope::detail
