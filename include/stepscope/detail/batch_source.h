#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace stepscope::detail {

// Looser than std::ranges::range, which LibTorch's loaders do not model.
namespace lookup {
using std::begin;
using std::end;

template <class T>
concept Iterable = requires(T& range) {
  begin(range);
  end(range);
};

auto begin_of(Iterable auto& range) {
  return begin(range);
}

auto end_of(Iterable auto& range) {
  return end(range);
}
}  // namespace lookup

template <class T>
concept BatchRange = lookup::Iterable<std::remove_reference_t<T>> || requires(T& pointer) {
  requires lookup::Iterable<std::remove_reference_t<decltype(*pointer)>>;
  static_cast<bool>(pointer);
};

template <class T>
auto& iterable_of(T& range) {
  if constexpr (lookup::Iterable<T>) {
    return range;
  } else {
    if (!range) {
      throw std::invalid_argument(
          "stepscope: the pointer to the range is null; pass a loader or container that exists");
    }
    return *range;
  }
}

/// Reads a range one batch at a time, doing all of its lazy work inside `fetch()`. `Range` is a
/// reference for an lvalue and a value for a temporary, which is then owned.
template <class Range>
class BatchSource {
  using Items = decltype(iterable_of(std::declval<Range&>()));
  using Iterator = decltype(lookup::begin_of(std::declval<Items>()));
  using Sentinel = decltype(lookup::end_of(std::declval<Items>()));
  using Item = decltype(*std::declval<Iterator&>());
  static constexpr bool kByReference = std::is_lvalue_reference_v<Item>;

 public:
  using Batch =
      std::conditional_t<kByReference, std::remove_reference_t<Item>, std::remove_cvref_t<Item>>;

  explicit BatchSource(Range&& range) : range_(std::forward<Range>(range)) { iterable_of(range_); }
  BatchSource(const BatchSource&) = delete;
  BatchSource& operator=(const BatchSource&) = delete;
  ~BatchSource() = default;

  std::optional<std::int64_t> length() {
    using Length = std::optional<std::int64_t>;
    if constexpr (requires(Items items) {
                    { std::size(items) } -> std::convertible_to<Length>;
                  }) {
      return Length(std::size(iterable_of(range_)));
    } else {
      return std::nullopt;
    }
  }

  void rewind() {
    cursor_.reset();
    repeats_ = false;
  }

  /// Makes the next `fetch()` give the current batch again.
  void put_back() { repeats_ = true; }

  /// Moves to the next batch; false at the end of the range.
  bool fetch() {
    if (std::exchange(repeats_, false)) {
      return true;
    }
    if (cursor_) {
      ++cursor_->position;
    } else {
      auto& items = iterable_of(range_);
      cursor_.emplace(Cursor{lookup::begin_of(items), lookup::end_of(items)});
    }
    if (!(cursor_->position != cursor_->end)) {
      return false;
    }
    if constexpr (kByReference) {
      batch_ = std::addressof(*cursor_->position);
    } else {
      batch_.emplace(*cursor_->position);
    }
    return true;
  }

  /// Only after `fetch()` returned true.
  Batch& batch() { return *batch_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  struct Cursor {
    Iterator position;
    Sentinel end;
  };

  Range range_;
  std::optional<Cursor> cursor_;
  std::conditional_t<kByReference, Batch*, std::optional<Batch>> batch_{};
  bool repeats_ = false;
};

class IterationWatch;

/// The iterator of a range with `advance()`, `finished()` and `batch()`.
template <class Owner>
class BatchIterator {
 public:
  BatchIterator(Owner& owner, std::shared_ptr<IterationWatch> watch)
      : owner_(&owner), watch_(std::move(watch)) {}

  auto& operator*() const { return owner_->batch(); }
  auto* operator->() const { return std::addressof(owner_->batch()); }
  BatchIterator& operator++() {
    owner_->advance();
    return *this;
  }
  bool operator==(std::default_sentinel_t /*end*/) const { return owner_->finished(); }

 private:
  Owner* owner_;
  std::shared_ptr<IterationWatch> watch_;
};

}  // namespace stepscope::detail
