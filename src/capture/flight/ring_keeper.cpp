#include "capture/flight/ring_keeper.h"

#include <cstdio>

#include "capture/session/engine.h"

namespace stepscope::detail {

void RingKeeper::tend(std::int64_t now_ns) noexcept {
  if (ring_) {
    FaultGuard::renew_handler();
  }
  if (ring_ && ring_->file().is_intact()) {
    ring_->note_alive(now_ns);
  } else if (now_ns >= next_try_ns_) {
    constexpr std::int64_t kPauseNs = 1'000'000'000;
    next_try_ns_ = now_ns + kPauseNs;
    if (pause_.attempt([&] { make_ring(now_ns); })) {
      pause_.resume();
    }
  }
}

void RingKeeper::make_ring(std::int64_t now_ns) {
  if (ring_) {
    ring_->file().unlink();
  }
  auto ring = std::make_shared<FlightRing>(options_, input_type_names());
  ring->note_alive(now_ns);
  if (ring_) {
    std::fputs(
        "stepscope: the flight file was deleted or damaged; a new one has the steps from "
        "now on\n",
        stderr);
  }
  options_.worker = ring->file().worker();
  options_.owns_name = true;
  const std::scoped_lock lock(mutex_);
  ring_.swap(ring);
  is_new_ = true;
}

void RingKeeper::set_rank(std::int64_t rank, std::int64_t world_size) {
  options_.run.rank = rank;
  options_.run.world_size = world_size;
  if (ring_) {
    ring_->note_rank(rank, world_size);
  }
}

void RingKeeper::close(bool keeps_file) {
  if (ring_) {
    if (keeps_file) {
      ring_->note_finished();
      ring_->file().keep();
    }
    ring_->file().remove();
    ring_.reset();
  }
}

std::shared_ptr<FlightRing> RingKeeper::take_new() {
  if (!is_new_.load(std::memory_order_relaxed)) {
    return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  is_new_ = false;
  return ring_;
}

}  // namespace stepscope::detail
