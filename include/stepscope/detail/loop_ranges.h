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

/// The part of an epoch that does not depend on the range's type.
class STEPSCOPE_API EpochDriver {
 public:
  explicit EpochDriver(std::shared_ptr<Run> run) : run_(std::move(run)) {}

  void begin(const std::function<bool()>& fetch, EpochLength length);
  /// Ends the open step, then fetches and begins the next one or ends the epoch.
  void advance(const std::function<bool()>& fetch);
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  std::shared_ptr<Run> run_;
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
    return BatchIterator<EpochRange>(*this);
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
    return BatchIterator<ValidationRange>(*this);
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
