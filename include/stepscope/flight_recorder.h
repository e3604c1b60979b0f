#pragma once

#include <stepscope/export.h>
#include <stepscope/flight_recorder_options.h>
#include <stepscope/incident.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope {

namespace detail {
class Flight;
}

/// Keeps the latest steps in a mapped file, and saves them when told to, or when they stall. It is
/// what `FlightRecorderHook` is made of. A process runs one at a time, beside any `Profiler`.
///
/// Any thread may call it. Outside a run, after a failure and in a forked child, marks and
/// `report` do nothing.
class STEPSCOPE_API FlightRecorder {
 public:
  enum class Span : std::uint8_t { phase, validation, hook };

  /// Throws `std::invalid_argument` for a bad option.
  explicit FlightRecorder(FlightRecorderOptions options);
  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;
  /// Stops, and prints what `stop()` would have thrown.
  ~FlightRecorder();

  /// Throws `std::logic_error` if this or another is running. If the ring cannot be made, it says
  /// so on standard error and leaves the throwing to `stop()`.
  void start();
  /// Waits for the incidents, and removes the ring. Throws if a file could not be written.
  void stop();

  /// Does nothing if a step is open.
  void begin_step(std::int64_t step);
  /// Returns the step's time, less any validation in it.
  Duration end_step();
  /// For a step that turned out to be none.
  void cancel_step();
  void begin_span(Span kind, std::string_view name);
  void end_span(Span kind, std::string_view name);

  /// Has the open or latest step saved in the background. `cause` begins the incident's reason.
  void report(IncidentKind kind, std::string cause);
  /// The same, but it waits. Throws unless it is running and the file could be written.
  Incident save(IncidentKind kind, std::string cause);
  /// As `report`, with what the running profiler knows of memory. `when` is as in "in step 3".
  void report_out_of_memory(const MemoryFailure& failure, std::string when);
  /// Says that an error is ending the run, for the verdict across ranks. The next step takes that
  /// back, and so does `std::nullopt`.
  void set_failure(std::optional<std::string> error);
  /// True once for each time that `save_on_signal` has come.
  bool take_signal();

  /// Waits for those that are due, and lists the ones whose files are kept.
  [[nodiscard]] std::vector<Incident> incidents() const;
  /// Those saved since the last call. It does not wait.
  std::vector<Incident> take_new_incidents();

 private:
  [[nodiscard]] std::shared_ptr<detail::Flight> flight() const;

  FlightRecorderOptions options_;
  std::shared_ptr<detail::Flight> flight_;
};

}  // namespace stepscope
