#pragma once

#include <stepscope/export.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace stepscope::detail {

/// Counts of durations in 32 buckets an octave, so a bucket's middle is within 1/64 of its values.
/// Only the stretch between the lowest and highest value seen takes memory.
class STEPSCOPE_API Histogram {
 public:
  static constexpr std::uint32_t kOctaveBits = 5;

  static constexpr std::uint32_t bucket_of(std::uint64_t value) {
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value >> (kOctaveBits + 1)));
    return (shift << kOctaveBits) + static_cast<std::uint32_t>(value >> shift);
  }

  /// The count for `value`'s bucket. It stays in place until the next call that changes this.
  std::uint64_t& counter(std::uint64_t value) {
    const std::uint32_t bucket = bucket_of(value);
    if (bucket - first_bucket_ >= counts_.size()) [[unlikely]] {
      cover(bucket);
    }
    return counts_[bucket - first_bucket_];
  }

  void merge(const Histogram& other);
  void add_to_bucket(std::uint32_t bucket, std::uint64_t count);

  static double middle_of(std::uint32_t bucket);

  /// The middle of the bucket that holds the `rank`-th smallest value, counting from 1.
  [[nodiscard]] double value_at_rank(std::uint64_t rank) const;

  /// Pairs of bucket and count, for the buckets in use.
  [[nodiscard]] std::vector<std::pair<std::uint32_t, std::uint64_t>> buckets() const;

 private:
  void cover(std::uint32_t bucket);

  std::uint32_t first_bucket_ = 0;
  std::vector<std::uint64_t> counts_;
};

/// A range's figure with and without its children's part.
struct Amount {
  std::int64_t total;
  std::int64_t self;

  Amount& operator+=(Amount other) {
    total += other.total;
    self += other.self;
    return *this;
  }
};

/// Bytes allocated less bytes freed.
using NetBytes = Amount;

struct MemoryFigures {
  NetBytes net;
  Amount allocated;
  std::int64_t peak;  ///< The highest that one call's net bytes came to.

  MemoryFigures& operator+=(const MemoryFigures& other) {
    net += other.net;
    allocated += other.allocated;
    peak = std::max(peak, other.peak);
    return *this;
  }
};

/// Of one block that is allocated or, with negative `bytes`, freed.
inline MemoryFigures figures_of_block(std::int64_t bytes) {
  const std::int64_t allocated = std::max<std::int64_t>(bytes, 0);
  return {.net = {.total = bytes, .self = bytes},
          .allocated = {.total = allocated, .self = allocated},
          .peak = allocated};
}

struct STEPSCOPE_API Statistics {
  std::int64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
  std::int64_t min_ns = std::numeric_limits<std::int64_t>::max();
  std::int64_t max_ns = 0;
  Histogram histogram{};
  MemoryFigures memory{};

  void add(std::int64_t duration_ns, std::int64_t self_duration_ns) {
    ++add_all_but_bucket(duration_ns, self_duration_ns);
  }

  /// Leaves it to the caller to add one to the histogram's counter that it returns.
  std::uint64_t& add_all_but_bucket(std::int64_t duration_ns, std::int64_t self_duration_ns) {
    std::uint64_t& counter = histogram.counter(static_cast<std::uint64_t>(duration_ns));
    ++count;
    total_ns += duration_ns;
    self_ns += self_duration_ns;
    min_ns = std::min(min_ns, duration_ns);
    max_ns = std::max(max_ns, duration_ns);
    return counter;
  }

  void merge(const Statistics& other);

  /// By the nearest-rank method. Needs at least one value.
  [[nodiscard]] double percentile_ns(int percent) const;
};

}  // namespace stepscope::detail
