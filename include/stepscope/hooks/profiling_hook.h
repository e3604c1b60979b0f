#pragma once

#include <stepscope/export.h>
#include <stepscope/hook.h>
#include <stepscope/profiler.h>
#include <stepscope/profiler_driver.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

/// Profiles the steps of a `Loop` or `Trainer`. Its results are `Profiler`'s, over the whole run.
class STEPSCOPE_API ProfilingHook : public Hook {
 public:
  explicit ProfilingHook(ProfilingOptions options = {});

  [[nodiscard]] const Profiler& profiler() const { return profiler_; }
  [[nodiscard]] Profiler& profiler() { return profiler_; }
  /// As `Profiler::watch`.
  void watch(const auto& model, const std::string& name = {}) { profiler_.watch(model, name); }
  [[nodiscard]] std::int64_t step_num() const { return profiler_.step_num(); }
  [[nodiscard]] std::int64_t recorded_steps() const { return profiler_.recorded_steps(); }
  [[nodiscard]] Profile profile() const { return profiler_.profile(); }
  [[nodiscard]] Profile job_profile() const { return profiler_.job_profile(); }
  [[nodiscard]] KeyAverages key_averages(const GroupingOptions& grouping = {}) const {
    return profiler_.key_averages(grouping);
  }
  [[nodiscard]] Lines lines() const { return profiler_.lines(); }
  [[nodiscard]] LayerTree layers() const { return profiler_.layers(); }
  [[nodiscard]] LayerTree ranges() const { return profiler_.ranges(); }
  [[nodiscard]] EventList events(const EventOptions& options = {}) const {
    return profiler_.events(options);
  }
  [[nodiscard]] std::string table(const TableOptions& options = {}) const {
    return profiler_.table(options);
  }
  void export_chrome_trace(const std::filesystem::path& path) const {
    profiler_.export_chrome_trace(path);
  }
  [[nodiscard]] std::vector<std::filesystem::path> trace_files() const {
    return profiler_.trace_files();
  }

  void on_run_begin(Context& context) override;
  void on_fetch_begin(Context& context) override;
  void on_fetch_end(Context& context) override;
  void on_step_begin(Context& context) override;
  void on_phase_begin(Context& context) override;
  void on_phase_end(Context& context) override;
  void on_step_end(Context& context) override;
  void on_validation_begin(Context& context) override;
  void on_validation(Context& context) override;
  void on_epoch_end(Context& context) override;
  void on_exception(Context& context) override;
  void on_run_end(Context& context) override;

  [[nodiscard]] bool encloses_other_hooks() const override { return true; }
  void on_hook_begin(Context& context, const std::string& hook_name) override;
  void on_hook_end(Context& context, const std::string& hook_name) override;

 private:
  bool logs_metrics_;
  Profiler profiler_;
  ProfilerDriver driver_{profiler_};
  std::optional<std::int64_t> last_step_seen_;
  std::optional<Duration> data_wait_;  ///< Of the open step. None if the loop marks no fetches.
  Duration checkpoint_time_{};         ///< The part of the context's that has been passed on.
};

}  // namespace stepscope
