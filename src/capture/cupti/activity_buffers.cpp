#include "capture/cupti/activity_buffers.h"

#include <algorithm>
#include <new>

namespace stepscope::detail {

std::uint8_t* ActivityBuffers::lend(std::int64_t now_ns) noexcept {
  const std::scoped_lock lock(mutex_);
  auto* const buffer = std::ranges::find(buffers_, State::free, &Buffer::state);
  if (buffer == buffers_.end()) {
    return nullptr;
  }
  if (!buffer->memory) {
    buffer->memory.reset(new (std::nothrow) Memory);
    if (!buffer->memory) {
      return nullptr;
    }
  }
  buffer->memory->front() = 0;
  buffer->state = State::lent;
  buffer->since_ns = now_ns;
  return buffer->bytes();
}

void ActivityBuffers::take_back(const std::uint8_t* memory, std::size_t valid_bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  auto* const buffer = std::ranges::find(buffers_, memory, &Buffer::bytes);
  if (buffer != buffers_.end() && buffer->state == State::lent) {
    buffer->state = State::filled;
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

void ActivityBuffers::shrink() {
  const std::scoped_lock lock(mutex_);
  for (Buffer& buffer : buffers_) {
    if (buffer.state == State::free) {
      buffer.memory.reset();
    }
  }
}

bool ActivityBuffers::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(buffers_,
                             [](const Buffer& buffer) { return buffer.state == State::free; });
}

bool ActivityBuffers::awaits_records(std::int64_t time_ns) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(buffers_, [&](const Buffer& buffer) {
    return buffer.state == State::lent && buffer.since_ns < time_ns && !buffer.is_empty();
  });
}

}  // namespace stepscope::detail
