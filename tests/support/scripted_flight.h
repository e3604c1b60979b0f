#pragma once

#include <functional>
#include <memory>
#include <string>

#include "flight/flight_log.h"
#include "flight/flight_thread.h"
#include "support/trace_files.h"

namespace test {

/// A real flight file, written at made-up times.
class ScriptedFlight {
 public:
  using Kind = stepscope::detail::RangeKind;
  using Thread = stepscope::detail::FlightThread;
  using Body = std::function<void()>;

  explicit ScriptedFlight(std::size_t ring_bytes = stepscope::detail::kSmallestRing)
      : ring(std::make_shared<stepscope::detail::FlightRing>(
            stepscope::detail::FlightFileOptions{
                .folder = folder.path(),
                .worker = "w",
                .ring_bytes = ring_bytes,
                .steps_before = 10,
                .run = {.host = "host", .pid = 7, .has_shapes = true, .start_ns = now_ns}},
            std::vector<std::string>{"", "", "", "", "float"})),
        main(join(1)) {}

  [[nodiscard]] std::unique_ptr<Thread> join(std::int64_t id) const {
    return Thread::join(ring, {.id = id, .name = "thread" + std::to_string(id)});
  }

  /// A `length` of 0 gives it no input.
  stepscope::detail::FlightRange begin(Thread& thread, Kind kind, const std::string& name,
                                       std::int64_t length = 0) {
    const std::uint32_t label = thread.label_for(kind, name, [&](auto& key) {
      if (length > 0) {
        key.add_tensor(stepscope::detail::kFirstDtype, {&length, 1});
      }
    });
    return thread.begin(label, ++now_ns);
  }

  void wait_ms(std::int64_t milliseconds) { now_ns += milliseconds * 1'000'000; }

  void op(const std::string& name, std::int64_t milliseconds = 1, std::int64_t length = 0) {
    const auto range = begin(*main, Kind::op, name, length);
    wait_ms(milliseconds);
    main->end(range, ++now_ns, false);
  }

  void span(Kind kind, const std::string& name, const Body& body) {
    const auto range = begin(*main, kind, name);
    body();
    main->end(range, ++now_ns, false);
  }

  stepscope::detail::FlightRange begin_step() {
    return main->begin(stepscope::detail::FlightLabel::of_step(steps++), ++now_ns);
  }

  void step(const Body& body) {
    const auto range = begin_step();
    body();
    main->end(range, ++now_ns, false);
  }

  [[nodiscard]] fs::path path() const { return folder / "w.flight"; }

  [[nodiscard]] stepscope::detail::FlightLog read(
      const stepscope::detail::FlightWindow& window = {}) const {
    ring->note_alive(now_ns);
    return read_flight(path(), window);
  }

  ScratchFolder folder;
  std::int64_t now_ns = 1'000'000'000;
  std::int64_t steps = 0;
  std::shared_ptr<stepscope::detail::FlightRing> ring;
  std::unique_ptr<Thread> main;
};

inline std::int64_t count_of(const stepscope::detail::FlightLog& log, const std::string& name) {
  std::int64_t count = 0;
  for (const auto& [id, track] : log.threads) {
    for (const auto& event : track.events) {
      count += event.key->name == name ? 1 : 0;
    }
  }
  return count;
}

}  // namespace test
