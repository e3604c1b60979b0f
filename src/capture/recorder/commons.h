#pragma once

#include <memory>

#include "capture/recorder/backward_passes.h"
#include "capture/recorder/event_store.h"
#include "capture/recorder/key_registry.h"
#include "capture/recorder/origin_table.h"
#include "capture/recorder/spin_lock.h"
#include "profile/memory_ledger.h"

namespace stepscope::detail {

/// What the threads of a capture share.
struct Commons {
  std::shared_ptr<KeyRegistry> keys;
  EventStore store;
  BackwardPasses passes{};
  /// Made before the first call that has `CallFacts::finds_owner`.
  std::unique_ptr<OriginTable> origins{};

  mutable SpinLock memory_lock{};  ///< Taken after a thread's lock.
  MemoryLedger memory{};
};

}  // namespace stepscope::detail
