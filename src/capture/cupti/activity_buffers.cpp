#include "capture/cupti/activity_buffers.h"

#include <algorithm>
#include <new>

namespace stepscope::detail {

std::uint8_t* ActivityBuffers::lend(std::int64_t now_ns, bool may_refuse) noexcept try {
  const std::scoped_lock lock(mutex_);
  auto buffer = std::ranges::find(buffers_, State::free, &Buffer::state);
  if (buffer == buffers_.end()) {
    if (may_refuse && buffers_.size() >= kMost) {
      return nullptr;
    }
    buffer = buffers_.insert(buffer, {.memory = std::make_unique_for_overwrite<Memory>()});
  }
  buffer->memory->front() = 0;
  buffer->state = State::lent;
  buffer->since_ns = now_ns;
  return buffer->bytes();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void ActivityBuffers::take_back(const std::uint8_t* memory, std::size_t valid_bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto buffer = std::ranges::find(buffers_, memory, &Buffer::bytes);
  if (buffer != buffers_.end() && buffer->state == State::lent) {
    buffer->state = is_read_ ? State::filled : State::free;
    buffer->valid_bytes = std::min(valid_bytes, kBytesEach);
  }
}

ActivityBuffers::Filled ActivityBuffers::take_filled(std::int64_t flush_ns) {
  const std::scoped_lock lock(mutex_);
  Filled filled{.complete_until_ns = flush_ns};
  for (Buffer& buffer : buffers_) {
    if (buffer.state == State::filled) {
      filled.buffers.emplace_back(buffer.bytes(), buffer.valid_bytes);
      buffer.state = State::being_read;
    } else if (buffer.state == State::lent) {
      if (buffer.is_empty()) {  // CUPTI may keep it for good.
        buffer.since_ns = flush_ns;
      }
      filled.complete_until_ns = std::min(filled.complete_until_ns, buffer.since_ns);
    }
  }
  return filled;
}

void ActivityBuffers::reuse(const std::uint8_t* memory) {
  const std::scoped_lock lock(mutex_);
  std::ranges::find(buffers_, memory, &Buffer::bytes)->state = State::free;
}

void ActivityBuffers::set_read(bool is_read) {
  const std::scoped_lock lock(mutex_);
  is_read_ = is_read;
  std::erase_if(buffers_, [](const Buffer& buffer) { return buffer.state != State::lent; });
}

std::size_t ActivityBuffers::in_use() const {
  const std::scoped_lock lock(mutex_);
  return buffers_.size() -
         static_cast<std::size_t>(std::ranges::count(buffers_, State::free, &Buffer::state));
}

bool ActivityBuffers::awaits_records(std::int64_t time_ns) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(buffers_, [&](const Buffer& buffer) {
    return buffer.state == State::lent && buffer.since_ns < time_ns && !buffer.is_empty();
  });
}

}  // namespace stepscope::detail
