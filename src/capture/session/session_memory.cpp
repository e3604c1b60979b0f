// The part of a session, and of its sources, that says what memory is for.

#include <algorithm>
#include <utility>

#include "capture/session/session.h"

namespace stepscope::detail {

void Session::note_tensors(std::span<const TrainingTensor> tensors) {
  if (is_running()) {
    const std::scoped_lock lock(mutex_);
    sources_.note_tensors(tensors);
  }
}

SessionMemory Session::memory_now(bool on_device) const {
  const std::scoped_lock lock(mutex_);
  return running_ ? sources_.memory_now(on_device) : SessionMemory();
}

void Sources::note_tensors(std::span<const TrainingTensor> tensors) {
  attempt([&] {
    if (observing_ && inventory_) {
      note_blocks(inventory_->of(tensors));
    }
  });
}

void Sources::limit_memory(std::int64_t steps_done, bool is_rationed) {
  if (follows_memory_ && run_.memory_steps > 0 &&
      (steps_done >= run_.memory_steps || is_rationed)) {
    follows_memory_ = false;
    inventory_.reset();
    engine_->stop_following_memory();
    attempt([&] { recorder_.stop_following_memory(steps_done); });
  }
}

SessionMemory Sources::memory_now(bool on_device) const {
  SessionMemory memory{.of_models = memory_of_models(*models_, on_device)};
  if (!on_device && !has_failed()) {
    memory.host = recorder_.host_memory_now();
  }
  return memory;
}

void Sources::note_blocks(std::vector<NotedBlock> blocks) {
  if (!blocks.empty()) {
    engine_->mark({.type = Mark::Type::note_blocks, .blocks = std::move(blocks)});
  }
}

}  // namespace stepscope::detail
