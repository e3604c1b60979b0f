#include "formats/summary/summary_figures.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "formats/json/tokens.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kMostCalls = std::int64_t{1} << 44U;

/// Takes a list of `[bucket, count]` apart.
class PairScanner {
 public:
  explicit PairScanner(std::string_view text)
      : next_(text.data()), end_(text.data() + text.size()) {}

  bool skip(char mark) {
    while (next_ != end_ && *next_ <= ' ') {
      ++next_;
    }
    const bool is_there = next_ != end_ && *next_ == mark;
    next_ += is_there ? 1 : 0;
    return is_there;
  }

  /// The number before `mark`, or -1.
  std::int64_t number_before(char mark) {
    std::int64_t number = -1;
    if (const auto [rest, error] = std::from_chars(next_, end_, number);
        rest != end_ && *rest == mark) {
      next_ = rest + 1;
      return number;
    }
    const char* stop = std::find(next_, end_, mark);
    std::string_view token(std::exchange(next_, stop == end_ ? stop : stop + 1), stop);
    constexpr std::string_view kSpace = " \t\r\n";
    token.remove_prefix(std::min(token.find_first_not_of(kSpace), token.size()));
    return parse_integer(token.substr(0, token.find_last_not_of(kSpace) + 1)).value_or(-1);
  }

 private:
  const char* next_;
  const char* end_;
};

/// False unless it is well formed, and counts `calls`.
bool read_histogram(std::string_view text, std::int64_t calls, Histogram& histogram) {
  thread_local std::vector<std::pair<std::uint32_t, std::uint64_t>> buckets;
  buckets.clear();
  PairScanner scanner(text);
  for (bool goes_on = scanner.skip('['); goes_on && scanner.skip('[');
       goes_on = scanner.skip(',')) {
    const std::int64_t bucket = scanner.number_before(',');
    const std::int64_t count = scanner.number_before(']');
    if (bucket < 0 || std::cmp_greater(bucket, Histogram::bucket_of(kLargestNumber)) || count < 0 ||
        count > calls) {
      return false;
    }
    calls -= count;
    buckets.emplace_back(bucket, count);
  }
  if (buckets.empty()) {
    return false;
  }
  histogram.add_to_bucket(buckets.back().first,
                          0);  // So that it grows once, and not for each octave.
  for (const auto& [bucket, count] : buckets) {
    histogram.add_to_bucket(bucket, count);
  }
  return calls == 0;
}

}  // namespace

bool SummaryFigures::is_figure(std::string_view key) {
  return key.ends_with("_ns") || (key.ends_with("_bytes") && key != "call_bytes") ||
         key == "count" || key == "histogram" || key == "thread" || key.ends_with("_step");
}

std::string_view SummaryFigures::text(std::string_view key) const {
  const auto member = std::ranges::find(*members_, key, &Member::key);
  return member != members_->end() ? member->value : std::string_view();
}

std::int64_t SummaryFigures::integer(std::string_view key, std::int64_t fallback) const {
  return parse_integer(text(key)).value_or(fallback);
}

std::int64_t SummaryFigures::bytes(std::string_view key) const {
  return std::clamp(integer(key), -kMostSummaryBytes, kMostSummaryBytes);
}

StepRange SummaryFigures::steps() const {
  const StepRange steps{.first = integer("first_step", -1), .last = integer("last_step", -1)};
  return steps.first < 0 || steps.empty() || steps.last > kMostCalls ? StepRange() : steps;
}

std::optional<Statistics> SummaryFigures::statistics(bool has_self_time) const {
  Statistics statistics{
      .count = std::min(integer("count"), kMostCalls),
      .total_ns = integer("total_ns", -1),
      .self_ns = has_self_time ? integer("self_ns", -1) : 0,
      .min_ns = integer("min_ns", -1),
      .max_ns = integer("max_ns", -1),
      .memory = {
          .net = {.total = bytes("net_bytes"), .self = bytes("self_net_bytes")},
          .allocated = {.total = bytes("allocated_bytes"), .self = bytes("self_allocated_bytes")},
          .peak = bytes("peak_bytes")}};
  const bool agrees = statistics.count > 0 &&
                      std::min({statistics.total_ns, statistics.self_ns, statistics.min_ns}) >= 0 &&
                      statistics.min_ns <= statistics.max_ns &&
                      read_histogram(text("histogram"), statistics.count, statistics.histogram);
  return agrees ? std::optional(std::move(statistics)) : std::nullopt;
}

}  // namespace stepscope::detail
