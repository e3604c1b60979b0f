#include "capture/flight/flight_stacks.h"

#include <algorithm>
#include <future>
#include <utility>

#include "base/clock.h"
#include "capture/samples/sampling_threads.h"
#include "capture/session/process.h"
#include "capture/stacks/python_layout.h"

namespace stepscope::detail {
namespace {

/// The user's innermost frames, with the line and what it called. So few stacks differ, and the
/// ring has room for their names.
std::vector<Frame> outline_of(const std::vector<Frame>& frames) {
  constexpr std::ptrdiff_t kMostKept = 8;
  const StackPlace place = place_of(frames);
  std::vector<Frame> kept;
  bool is_past_line = !place.line;
  bool has_callee = false;
  for (const Frame& frame : frames) {
    const bool is_callee = is_past_line && !has_callee && frame.location.function == place.callee;
    if (frame.origin == Origin::user || frame.location == place.line || is_callee) {
      kept.push_back(frame);
    }
    has_callee = is_callee || (has_callee && frame.location != place.line);
    is_past_line = is_past_line || frame.location == place.line;
  }
  kept.erase(kept.begin(), kept.end() - std::min(std::ssize(kept), kMostKept));
  return kept;
}

}  // namespace

FlightStacks::FlightStacks() : can_read_(why_no_samples().empty()) {
  find_python();
}

FlightStacks::Reading FlightStacks::read(std::int64_t thread) {
  const auto id = static_cast<pid_t>(thread);
  Reading reading;
  for (int tries = 0; can_read_ && !reading.stack && tries < 2; ++tries) {
    reading.stack = reader_.read_waiting(id);
    reading.is_running = !reading.stack;
    reading.stack = reading.stack ? reading.stack : reader_.read_running(id);
  }
  return reading;
}

void FlightStacks::sample(std::int64_t thread, std::int64_t since_ns) {
  constexpr int kMostUnnamed = 256;
  Reading reading = unnamed_ < kMostUnnamed ? read(thread) : Reading();
  if (!reading.stack) {
    return;
  }
  const std::int64_t now_ns = Clock::calibrated().now();
  const std::int64_t start_ns = std::max(std::exchange(last_sample_ns_, now_ns), since_ns);
  ++unnamed_;
  naming_->post([this, reading = std::move(reading), start_ns, now_ns, thread] {
    const std::int64_t before_ns = thread_cpu_ns() - symbol_reading_ns();
    --unnamed_;
    try {
      keep(reading, {.time = {start_ns, now_ns}, .thread = thread});
    } catch (const std::exception&) {
      return;  // The next sample will do.
    }
    naming_ns_ += std::max<std::int64_t>(thread_cpu_ns() - symbol_reading_ns() - before_ns, 0);
  });
}

std::vector<ThreadStack> FlightStacks::read_all(std::int64_t loop_thread) {
  std::vector<ThreadStack> threads;
  std::vector<Reading> readings;
  for (const pid_t id : list_program_threads()) {
    readings.push_back(read(id));
    threads.push_back({.id = id,
                       .name = describe_thread(id, 0).name,
                       .is_loop = id == loop_thread,
                       .is_running = readings.back().is_running});
  }
  std::packaged_task<void()> name_all([&] {
    for (std::size_t index = 0; index < threads.size(); ++index) {
      if (readings[index].stack) {
        threads[index].frames = name(*readings[index].stack);
      }
    }
  });
  naming_->run_and_wait([&] { name_all(); });
  name_all.get_future().get();
  return threads;
}

void FlightStacks::switch_to(std::shared_ptr<FlightRing> ring) {
  naming_->post([this, ring = std::move(ring)] {
    writer_.reset();
    ring_ = ring;
  });
}

void FlightStacks::close() {
  naming_.reset();
  writer_.reset();
  ring_.reset();
}

std::vector<FlightSample> FlightStacks::recent_samples() {
  std::packaged_task<std::vector<FlightSample>()> copy(
      [this] { return std::vector(recent_.begin(), recent_.end()); });
  naming_->run_and_wait([&] { copy(); });
  return copy.get_future().get();
}

std::vector<Frame> FlightStacks::name(const RawStack& stack) {
  constexpr std::size_t kMostNames = 5000;
  if (namer_.size() > kMostNames) {
    namer_.forget();
  }
  std::vector<Frame> frames;
  for (const Frame* frame : namer_.name(stack).frames) {
    frames.push_back(*frame);
  }
  return frames;
}

void FlightStacks::keep(const Reading& reading, FlightSample sample) {
  constexpr std::size_t kMostKept = 512;
  sample.frames = outline_of(name(*reading.stack));
  if (ring_ && (!writer_ || sampled_.id != sample.thread)) {
    writer_.reset();
    writer_ = FlightThread::join(ring_, sampled_ = describe_thread(sample.thread, 0));
  }
  if (writer_) {
    writer_->add_sample(sample);
    ring_->note_latest_stack({.id = sampled_.id,
                              .name = sampled_.name,
                              .is_loop = true,
                              .is_running = reading.is_running,
                              .frames = sample.frames});
  }
  recent_.push_back(std::move(sample));
  if (recent_.size() > kMostKept) {
    recent_.pop_front();
  }
}

}  // namespace stepscope::detail
