#pragma once

#include <stepscope/detail/batch_source.h>
#include <stepscope/export.h>
#include <stepscope/guard.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

namespace stepscope::detail {

using EpochLength = std::function<std::optional<std::int64_t>()>;

/// Held by the iterators of the open epoch or pass, to tell the loop how their `for` was left. The
/// range cannot tell: one that is kept in a variable outlives an exception that is caught.
STEPSCOPE_API std::shared_ptr<IterationWatch> watch_iteration(std::shared_ptr<Run> run);

/// The part of an epoch that does not depend on the range's type.
class STEPSCOPE_API EpochDriver {
 public:
  /// The epoch ends early once `max_steps` are done.
  explicit EpochDriver(std::shared_ptr<Run> run, std::optional<std::int64_t> max_steps = {})
      : run_(std::move(run)), max_steps_(max_steps) {}

  /// Skips the batches that an earlier run did, less the `already_read` that the range is past.
  void begin(const std::function<bool()>& fetch, EpochLength length, std::int64_t already_read = 0);
  /// Ends the open step, then fetches and begins the next one or ends the epoch.
  void advance(const std::function<bool()>& fetch);
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] std::shared_ptr<IterationWatch> watch() const { return watch_iteration(run_); }

 private:
  void begin_step_or_end(const std::function<bool()>& begin_step);

  std::shared_ptr<Run> run_;
  std::optional<std::int64_t> max_steps_;
  Guard epoch_;
  Guard step_;
  bool finished_ = true;
};

template <class Range>
class [[nodiscard]] EpochRange {
 public:
  EpochRange(std::shared_ptr<Run> run, Range&& range)
      : source_(std::forward<Range>(range)), driver_(std::move(run)) {}

  BatchIterator<EpochRange> begin() {
    source_.rewind();
    driver_.begin([this] { return source_.fetch(); }, [this] { return source_.length(); });
    return {*this, driver_.watch()};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend BatchIterator<EpochRange>;

  void advance() {
    driver_.advance([this] { return source_.fetch(); });
  }
  [[nodiscard]] bool finished() const { return driver_.finished(); }
  auto& batch() { return source_.batch(); }

  BatchSource<Range> source_;
  EpochDriver driver_;  // Last, so that the step ends before an owned loader is torn down.
};

STEPSCOPE_API Guard begin_validation(Run& run);

template <class Range>
class [[nodiscard]] ValidationRange {
 public:
  ValidationRange(std::shared_ptr<Run> run, Range&& range)
      : source_(std::forward<Range>(range)), run_(std::move(run)) {}

  BatchIterator<ValidationRange> begin() {
    pass_.end();
    pass_ = begin_validation(*run_);
    source_.rewind();
    advance();
    return {*this, watch_iteration(run_)};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend BatchIterator<ValidationRange>;

  void advance() {
    finished_ = !source_.fetch();
    if (finished_) {
      pass_.end();
    }
  }
  [[nodiscard]] bool finished() const { return finished_; }
  auto& batch() { return source_.batch(); }

  BatchSource<Range> source_;
  std::shared_ptr<Run> run_;
  Guard pass_;
  bool finished_ = true;
};

}  // namespace stepscope::detail
