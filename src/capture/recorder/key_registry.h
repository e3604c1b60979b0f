#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "accounting/key_limits.h"
#include "model/key.h"
#include "model/key_words.h"

namespace stepscope::detail {

/// A session's keys, shared by its threads. A thread comes here only for a key it has not met.
///
/// The first keys, up to `max_keys`, last as long as the registry, so most runs never pay for
/// counting references. Later keys last while a row, an event or a snapshot holds them.
class KeyRegistry {
 public:
  KeyRegistry(std::size_t max_keys, std::vector<std::string> type_names,
              std::shared_ptr<const LayerNames> layers);

  /// `site` is given to the key if that is new.
  HeldKey intern(Words words, std::shared_ptr<const LazyCallSite> site = nullptr);
  KeyContext context_of(const Key& key);

  /// False while every key is one that lasts as long as the registry.
  [[nodiscard]] bool frees_keys() const { return frees_keys_; }
  /// Frees the keys that nothing holds.
  void free_unused();
  [[nodiscard]] std::size_t size() const;

  [[nodiscard]] const KeyLimits& limits() const { return limits_; }
  TableGrowth& growth() { return growth_; }
  [[nodiscard]] const LayerNames& layers() const { return *layers_; }

 private:
  struct InternedKey {
    Key key;
    std::vector<std::uint64_t> words;
    /// The keys whose ids are in its words. Holding them keeps those ids in use.
    HeldKey range{};
    HeldKey caller{};
  };

  HeldKey find_or_add(Words words, std::shared_ptr<const LazyCallSite> site,
                      HeldKey without_values);
  std::shared_ptr<InternedKey> make_key(Words words);
  /// Null if the key has been freed.
  [[nodiscard]] HeldKey key_with_id(std::uint32_t id) const;
  std::uint32_t take_id();

  KeyLimits limits_;
  TableGrowth growth_{limits_};
  std::vector<std::string> type_names_;
  std::shared_ptr<const LayerNames> layers_;
  std::atomic<bool> frees_keys_{false};

  mutable std::mutex mutex_;
  std::unordered_map<std::uint32_t, std::shared_ptr<InternedKey>> by_id_;
  std::unordered_map<std::string_view, const Key*> by_words_;
  std::uint32_t next_id_ = 0;
  std::size_t keys_in_use_ = 0;  ///< When the unused ones were last freed.
};

}  // namespace stepscope::detail
