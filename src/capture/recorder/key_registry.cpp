#include "capture/recorder/key_registry.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace stepscope::detail {
namespace {

std::string_view text_of(Words words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

}  // namespace

KeyRegistry::KeyRegistry(std::size_t max_keys, std::vector<std::string> type_names,
                         std::shared_ptr<const LayerNames> layers)
    : limits_(max_keys), type_names_(std::move(type_names)), layers_(std::move(layers)) {}

HeldKey KeyRegistry::intern(Words words, std::shared_ptr<const LazyCallSite> site) {
  const Words plain = KeyWords::without_values(words);
  HeldKey without_values = plain.size() < words.size() ? find_or_add(plain, nullptr, {}) : nullptr;
  return find_or_add(words, std::move(site), std::move(without_values));
}

HeldKey KeyRegistry::find_or_add(Words words, std::shared_ptr<const LazyCallSite> site,
                                 HeldKey without_values) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_words_.find(text_of(words)); found != by_words_.end()) {
    return hold(*found->second);
  }
  if (by_id_.size() >= limits_.keys || growth_.total() >= limits_.table_bytes) {
    frees_keys_ = true;
  }
  const std::shared_ptr<InternedKey> interned = make_key(words);
  Key& key = interned->key;
  key.site = std::move(site);
  key.without_values = std::move(without_values);
  if (frees_keys_) {
    key.self = HeldKey(interned, &key);
  }
  by_id_.emplace(key.id, interned);
  by_words_.emplace(text_of(interned->words), &key);
  growth_.add(bytes_of(key));
  return hold(key);
}

KeyContext KeyRegistry::context_of(const Key& key) {
  const std::scoped_lock lock(mutex_);
  return KeyContext::unpack(by_id_.at(key.id)->words);
}

void KeyRegistry::free_unused() {
  const std::scoped_lock lock(mutex_);
  // Growing the maps takes milliseconds, which would otherwise land in some operator's time.
  if (const std::size_t most = by_id_.size() + (limits_.table_bytes / kRowBytes);
      most > by_id_.bucket_count()) {
    by_id_.reserve(most + (most / 2));
    by_words_.reserve(most + (most / 2));
  }
  // Events may hold far more keys than came since the last time, and each costs a cache miss here.
  if (by_id_.size() < keys_in_use_ + (keys_in_use_ / 8)) {
    return;
  }
  std::vector<std::pair<std::uint32_t, const InternedKey*>> keys;
  keys.reserve(by_id_.size());
  for (const auto& [id, interned] : by_id_) {
    keys.emplace_back(id, interned.get());
  }
  // Newest first, since a key holds older ones.
  std::ranges::sort(keys, std::greater{});
  for (const auto& [id, interned] : keys) {
    // Only `intern` gives out a key that nothing holds, so a count of 1 cannot rise meanwhile.
    if (interned->key.self.use_count() == 1) {
      by_words_.erase(text_of(interned->words));
      by_id_.erase(id);
    }
  }
  keys_in_use_ = by_id_.size();
}

std::size_t KeyRegistry::size() const {
  const std::scoped_lock lock(mutex_);
  return by_id_.size();
}

std::shared_ptr<KeyRegistry::InternedKey> KeyRegistry::make_key(Words words) {
  auto interned = std::make_shared<InternedKey>(InternedKey{
      .key = KeyWords::decode(words, type_names_), .words = {words.begin(), words.end()}});
  const KeyContext context = KeyContext::unpack(words);
  const std::optional<std::size_t> caller = KeyWords::caller_id(words);
  interned->range = context.owner.range != 0 ? key_with_id(context.owner.range - 1) : nullptr;
  interned->caller = caller ? key_with_id(static_cast<std::uint32_t>(*caller)) : nullptr;

  Key& key = interned->key;
  key.id = take_id();
  key.layer = layers_->name_of(context.owner.layer);
  key.caller = interned->caller.get();
  if (interned->range) {
    key.ranges = interned->range->ranges;
    key.ranges.push_back(interned->range->name);
  } else if (context.owner.range != 0) {
    key.ranges.emplace_back(kOverflowName);  // Backward came after its forward's range was folded.
  }
  return interned;
}

HeldKey KeyRegistry::key_with_id(std::uint32_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? hold(found->second->key) : nullptr;
}

/// An id comes round again only after two billion keys, so one that has outlived its key, as in the
/// origin table, does not name another.
std::uint32_t KeyRegistry::take_id() {
  constexpr std::uint32_t kIds = std::uint32_t{1} << 31U;
  std::uint32_t id = next_id_;
  while (by_id_.contains(id)) {
    id = (id + 1) % kIds;
  }
  next_id_ = (id + 1) % kIds;
  return id;
}

}  // namespace stepscope::detail
