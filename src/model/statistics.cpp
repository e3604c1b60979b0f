#include "model/statistics.h"

namespace stepscope::detail {
namespace {

constexpr std::uint32_t kOctave = 1U << Histogram::kOctaveBits;

}  // namespace

double Histogram::middle_of(std::uint32_t bucket) {
  const std::uint32_t shift = std::max(bucket / kOctave, 1U) - 1;
  const std::uint64_t lowest = std::uint64_t{bucket - (shift * kOctave)} << shift;
  const std::uint64_t width = std::uint64_t{1} << shift;
  return static_cast<double>(lowest) + (static_cast<double>(width - 1) / 2);
}

// Grows by whole octaves, so that a key allocates only a handful of times in its life.
void Histogram::cover(std::uint32_t bucket) {
  const std::uint32_t octave_start = bucket - (bucket % kOctave);
  const auto size = static_cast<std::uint32_t>(counts_.size());
  const std::uint32_t old_first = size == 0 ? octave_start : first_bucket_;
  const std::uint32_t first = std::min(old_first, octave_start);
  const std::uint32_t end = std::max(old_first + size, octave_start + kOctave);
  if (end - first != size) {
    std::vector<std::uint64_t> counts(end - first);
    std::ranges::copy(counts_, counts.begin() + (old_first - first));
    counts_ = std::move(counts);
    first_bucket_ = first;
  }
}

void Histogram::merge(const Histogram& other) {
  if (other.counts_.empty()) {
    return;
  }
  cover(other.first_bucket_);
  cover(other.first_bucket_ + static_cast<std::uint32_t>(other.counts_.size()) - 1);
  for (std::size_t index = 0; index < other.counts_.size(); ++index) {
    counts_[other.first_bucket_ - first_bucket_ + index] += other.counts_[index];
  }
}

void Histogram::add_to_bucket(std::uint32_t bucket, std::uint64_t count) {
  cover(bucket);
  counts_[bucket - first_bucket_] += count;
}

double Histogram::value_at_rank(std::uint64_t rank) const {
  std::uint32_t bucket = first_bucket_;
  std::uint64_t seen = 0;
  for (const std::uint64_t count : counts_) {
    seen += count;
    if (seen >= rank) {
      break;
    }
    ++bucket;
  }
  return middle_of(bucket);
}

std::vector<std::pair<std::uint32_t, std::uint64_t>> Histogram::buckets() const {
  std::vector<std::pair<std::uint32_t, std::uint64_t>> used;
  for (std::uint32_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index] != 0) {
      used.emplace_back(first_bucket_ + index, counts_[index]);
    }
  }
  return used;
}

void Statistics::merge(const Statistics& other) {
  count += other.count;
  total_ns += other.total_ns;
  self_ns += other.self_ns;
  min_ns = std::min(min_ns, other.min_ns);
  max_ns = std::max(max_ns, other.max_ns);
  histogram.merge(other.histogram);
  memory += other.memory;
}

double Statistics::percentile_ns(int percent) const {
  const std::int64_t rank = ((count * percent) + 99) / 100;
  if (rank >= count || rank <= 1) {
    return static_cast<double>(rank >= count ? max_ns : min_ns);
  }
  return std::clamp(histogram.value_at_rank(static_cast<std::uint64_t>(rank)),
                    static_cast<double>(min_ns), static_cast<double>(max_ns));
}

}  // namespace stepscope::detail
