#include "capture/job/store_link.h"

#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <vector>

namespace stepscope::detail {
namespace {

c10::intrusive_ptr<c10d::Store> connect(const RankStore& store, std::int64_t world_size,
                                        std::chrono::milliseconds timeout) {
  if (store.existing) {
    return store.existing->clone();  // The program's own may be inside a wait, holding its lock.
  }
  if (!store.path.empty()) {
    // With the number of ranks, the last to leave removes the file.
    return c10::make_intrusive<c10d::FileStore>(store.path.string(), static_cast<int>(world_size));
  }
  c10d::TCPStoreOptions options;
  options.port = static_cast<std::uint16_t>(store.port);
  options.waitWorkers = false;  // Or the server would count us as a rank.
  options.timeout = timeout;
  return c10::make_intrusive<c10d::TCPStore>(store.host, options);
}

}  // namespace

StoreLink::StoreLink(const RankStore& store, std::int64_t world_size,
                     std::chrono::milliseconds timeout)
    : store_(RankStore(connect(store, world_size, timeout)).existing) {}

void StoreLink::set(const std::string& key, const std::string& value) {
  store_->set(prefix_ + key, std::vector<std::uint8_t>(value.begin(), value.end()));
}

std::optional<std::string> StoreLink::get(const std::string& key) {
  if (!store_->check({prefix_ + key})) {
    return std::nullopt;
  }
  const std::vector<std::uint8_t> value = store_->get(prefix_ + key);
  return std::string(value.begin(), value.end());
}

std::int64_t StoreLink::add(const std::string& key, std::int64_t amount) {
  return store_->add(prefix_ + key, amount);
}

}  // namespace stepscope::detail
