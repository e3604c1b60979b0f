#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "capture/recorder/key_registry.h"
#include "capture/recorder/log_block.h"
#include "capture/recorder/owner_tracker.h"

namespace stepscope::detail {

/// What the threads of a session share.
struct SharedTables {
  /// The logs are cut when they hold this many blocks, even in the middle of a step. The phases of
  /// a step with fewer records than that, 131,072, are inferred with all of it in view.
  static constexpr std::size_t kMostBlocks = 256;

  std::shared_ptr<KeyRegistry> keys;
  std::shared_ptr<BlockPool> blocks = std::make_shared<BlockPool>();
  std::atomic<std::size_t> blocks_since_cut{0};
  SharedOwners owners{};

  [[nodiscard]] bool needs_cut() const {
    return blocks_since_cut.load(std::memory_order_relaxed) >= kMostBlocks ||
           keys->growth().is_full();
  }
};

}  // namespace stepscope::detail
