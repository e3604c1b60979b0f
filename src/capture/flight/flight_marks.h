#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accounting/intervals.h"
#include "capture/flight/loop_state.h"
#include "flight/flight_thread.h"

namespace stepscope::detail {

/// Writes the loop's steps and spans to a ring, and tells the watchdog where the loop is. Calls
/// must not overlap, apart from `loop`.
class FlightMarks {
 public:
  [[nodiscard]] const LoopState& loop() const { return loop_; }
  /// Null for none. It forgets what is open.
  void switch_to(std::shared_ptr<FlightRing> ring);
  [[nodiscard]] bool has_open_step() const { return step_.has_value(); }

  // For a loop that marks its own steps, on the calling thread.
  void begin_step(std::int64_t step, std::int64_t now_ns);
  struct EndedStep {
    std::int64_t step = 0;
    Interval time{};
    std::int64_t own_ns = 0;  ///< Less validation.
  };
  std::optional<EndedStep> end_step(std::int64_t now_ns);
  void cancel_step(std::int64_t now_ns);
  /// These two also tell the watchdog what is no part of a step's own time.
  void begin_part(RangeKind kind, std::string_view name, std::int64_t now_ns);
  void end_part(RangeKind kind, std::string_view name, std::int64_t now_ns);

  // For steps that are found, where the ring and the watchdog learn of things at different times.
  /// From now on, marks are that thread's, whichever makes them.
  void write_as(std::int64_t thread);
  void begin_span(RangeKind kind, std::string_view name, std::int64_t start_ns);
  /// Returns its start, or none if it was not open.
  std::optional<std::int64_t> end_span(RangeKind kind, std::string_view name, std::int64_t end_ns);
  /// With `next_follows`, the next step is open from then on.
  void add_step(const EndedStep& step, bool next_follows);
  void watch(std::int64_t since_ns, std::int64_t thread);
  void set_position(FlightPosition position);
  void set_aside(Aside aside) { loop_.set_aside(aside); }

 private:
  struct OpenSpan {
    RangeKind kind;
    std::string name;
    std::optional<FlightRange> range;
    std::int64_t start_ns;
  };

  [[nodiscard]] FlightThread* writer() const;
  void open_step(std::int64_t step, std::int64_t start_ns);
  /// Ends the open step's range, with a record or without.
  void close_step(std::optional<std::int64_t> end_ns);
  void find_aside();

  LoopState loop_;
  std::shared_ptr<FlightRing> ring_;
  std::unique_ptr<FlightThread> own_writer_;
  std::int64_t written_as_ = 0;
  std::optional<EndedStep> step_;  ///< Its `own_ns` is less than 0 by the validation so far.
  std::optional<FlightRange> step_range_;
  std::vector<OpenSpan> spans_;
};

}  // namespace stepscope::detail
