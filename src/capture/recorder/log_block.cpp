#include "capture/recorder/log_block.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

namespace stepscope::detail {
namespace {

/// Blocks that only open ranges still point into. It has no lock, which a fork could leave held.
constinit std::atomic<LogBlock*> outlived_blocks{nullptr};

bool has_open_range(LogBlock& block) {
  return std::ranges::any_of(std::span(block.records).first(block.used),
                             [](EventRecord& record) { return LoggedRange(&record).is_open(); });
}

void keep_while_open(LogBlock* block) {
  block->next = outlived_blocks.exchange(nullptr);
  while (block != nullptr) {
    LogBlock* checked = std::exchange(block, block->next);
    if (!has_open_range(*checked)) {
      delete checked;
      continue;
    }
    checked->next = outlived_blocks.load();
    while (!outlived_blocks.compare_exchange_weak(checked->next, checked)) {
    }
  }
}

}  // namespace

std::shared_ptr<LogBlock> BlockPool::take() {
  std::unique_lock lock(lock_);
  std::unique_ptr<LogBlock> block = spare_count_ > 0 ? std::move(spares_[--spare_count_]) : nullptr;
  lock.unlock();
  block = block ? std::move(block) : std::make_unique_for_overwrite<LogBlock>();
  block->used = 0;
  return {block.release(), [pool = shared_from_this()](LogBlock* used) { pool->give_back(used); }};
}

void BlockPool::give_back(LogBlock* block) noexcept {
  if (has_open_range(*block)) {
    keep_while_open(block);
    return;
  }
  std::unique_ptr<LogBlock> spare(block);
  const std::scoped_lock lock(lock_);
  if (spare_count_ < spares_.size()) {
    spares_[spare_count_++] = std::move(spare);
  }
}

}  // namespace stepscope::detail
