#pragma once

#include <stepscope/export.h>
#include <stepscope/flight_recorder.h>
#include <stepscope/hook.h>
#include <stepscope/incident_rules.h>

#include <cstdint>
#include <exception>
#include <set>
#include <string>
#include <vector>

namespace stepscope {

/// Keeps the last steps where they outlive the process. It saves them when a step hangs or is far
/// slower than the norm, a metric stops being finite, an exception passes, memory runs out, or
/// `save` is called.
class STEPSCOPE_API FlightRecorderHook : public Hook {
 public:
  explicit FlightRecorderHook(const FlightRecorderOptions& options = {});

  /// Saves the open or latest step now, from any thread, whatever `min_interval` says.
  Incident save(const std::string& reason = {});
  /// Waits for those that are due, and lists the ones whose files are kept.
  [[nodiscard]] std::vector<Incident> incidents() const { return recorder_.incidents(); }
  /// Those that came within `min_interval` of another, and were not saved.
  [[nodiscard]] std::int64_t skipped_incidents() const;

  void on_run_begin(Context& context) override;
  void on_fetch_begin(Context& context) override;
  void on_fetch_end(Context& context) override;
  void on_step_begin(Context& context) override;
  void on_phase_begin(Context& context) override;
  void on_phase_end(Context& context) override;
  void on_step_end(Context& context) override;
  void on_validation_begin(Context& context) override;
  void on_validation(Context& context) override;
  void on_exception(Context& context) override;
  void on_run_end(Context& context) override;

  [[nodiscard]] bool encloses_other_hooks() const override { return true; }
  void on_hook_begin(Context& context, const std::string& hook_name) override;
  void on_hook_end(Context& context, const std::string& hook_name) override;

 protected:
  /// For a language whose exceptions have more to say than their message.
  virtual void add_details(MemoryFailure& /*failure*/, const std::exception_ptr& /*exception*/) {}

 private:
  /// What a run starts afresh.
  struct Watch {
    StepNorm norm;
    IncidentLimit slow_steps;
    IncidentLimit metrics;
    IncidentLimit exceptions;
    IncidentLimit memory_failures;
    std::set<std::string> non_finite_in_steps{};
    std::set<std::string> non_finite_in_passes{};
  };

  [[nodiscard]] Watch fresh_watch() const;
  void check_metrics(const Context& context, std::set<std::string>& non_finite);
  void announce_incidents();

  FlightRecorderOptions options_;
  FlightRecorder recorder_{options_};
  Watch watch_ = fresh_watch();
};

}  // namespace stepscope
