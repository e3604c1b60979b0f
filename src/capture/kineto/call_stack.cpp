#include "capture/kineto/call_stack.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {

void CallStack::enter(std::string name, std::int64_t start_ns, std::int64_t end_ns) {
  advance_to(start_ns);
  frames_.push_back({.name = std::move(name),
                     .start_ns = start_ns,
                     .end_ns = frames_.empty() ? end_ns : std::min(end_ns, frames_.back().end_ns)});
}

void CallStack::advance_to(std::int64_t time_ns) {
  while (!frames_.empty() && frames_.back().end_ns <= time_ns) {
    record(frames_.size(), frames_.back().end_ns);
    frames_.pop_back();
  }
}

void CallStack::split_at(std::int64_t time_ns) {
  advance_to(time_ns);
  for (std::size_t depth = frames_.size(); depth > 0; --depth) {
    record(depth, time_ns);
  }
}

HeldKey CallStack::key_at(std::size_t depth) {
  if (depth == 0 || !thread_->takes_operators()) {
    return nullptr;
  }
  std::size_t known = depth;
  while (known > 0 && frames_[known - 1].key == nullptr) {
    --known;
  }
  for (; known < depth; ++known) {
    frames_[known].key = thread_->frame_key(frames_[known].name,
                                            known == 0 ? nullptr : frames_[known - 1].key.get());
  }
  return frames_[depth - 1].key;
}

void CallStack::record(std::size_t depth, std::int64_t end_ns) {
  const std::int64_t start_ns = std::exchange(frames_[depth - 1].start_ns, end_ns);
  if (const HeldKey key = start_ns < end_ns ? key_at(depth) : nullptr) {
    thread_->add_frame(key, start_ns, end_ns);
  }
}

}  // namespace stepscope::detail
