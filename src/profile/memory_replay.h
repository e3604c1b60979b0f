#pragma once

#include <span>
#include <vector>

#include "profile/call_tree.h"
#include "profile/memory_ledger.h"

namespace stepscope::detail {

/// Follows a trace's allocations, on each device. `keys` has each node's key in the statistics.
std::vector<MemoryUse> replay_memory(const ProfileData& data, const CallTree& tree,
                                     std::span<const Key* const> keys);

/// The key of what happens outside any operator or range.
const Key& unowned_memory_key();

}  // namespace stepscope::detail
