#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "model/key_words.h"

namespace stepscope::detail {

/// The owners of the latest forward operators, by autograd's sequence number. Any thread may call
/// it, since backward need not run where forward did.
class OriginTable {
 public:
  /// Operators share a number until one of them makes a node, so the last is the maker.
  void note(std::uint64_t thread, std::int64_t sequence, Owner owner) {
    Entry& entry = entries_[index_of(thread, sequence)];
    entry.tag.store(tag_of(thread, sequence), std::memory_order_relaxed);
    entry.owner.store(owner.pack(), std::memory_order_relaxed);
  }

  /// Nobody, if the operator was not recorded or is long past.
  [[nodiscard]] Owner find(std::uint64_t thread, std::int64_t sequence) const {
    const Entry& entry = entries_[index_of(thread, sequence)];
    return entry.tag.load(std::memory_order_relaxed) == tag_of(thread, sequence)
               ? Owner::unpack(entry.owner.load(std::memory_order_relaxed))
               : Owner{};
  }

 private:
  static constexpr std::size_t kEntries = std::size_t{1} << 18U;

  struct Entry {
    std::atomic<std::uint64_t> tag;
    std::atomic<std::uint64_t> owner;
  };

  static std::uint64_t tag_of(std::uint64_t thread, std::int64_t sequence) {
    return (thread << 48U) ^ static_cast<std::uint64_t>(sequence);
  }
  static std::size_t index_of(std::uint64_t thread, std::int64_t sequence) {
    return (static_cast<std::uint64_t>(sequence) + (thread * 0x9E3779B1U)) % kEntries;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(kEntries);
};

}  // namespace stepscope::detail
