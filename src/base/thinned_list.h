#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace stepscope::detail {

/// An even sample of any number of items, in bounded memory.
template <class Item, std::size_t kMost>
class ThinnedList {
 public:
  void add(Item item) {
    if (seen_++ % stride_ != 0) {
      return;
    }
    items_.push_back(std::move(item));
    if (items_.size() > kMost) {
      for (std::size_t index = 2; index < items_.size(); index += 2) {
        items_[index / 2] = std::move(items_[index]);
      }
      items_.resize((items_.size() + 1) / 2);
      stride_ *= 2;
    }
  }

  [[nodiscard]] const std::vector<Item>& items() const { return items_; }

 private:
  std::vector<Item> items_;
  std::uint64_t seen_ = 0;
  std::uint64_t stride_ = 1;
};

}  // namespace stepscope::detail
