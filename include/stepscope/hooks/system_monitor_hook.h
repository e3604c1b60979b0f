#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/hook.h>
#include <stepscope/system_probe.h>

#include <map>
#include <optional>
#include <string>

namespace stepscope {

struct SystemMonitorOptions {
  Duration interval{1};  ///< The least time between two samples.
  bool with_gpus = true;
  Console console{};
};

/// Logs the use of CPUs, memory, I/O and GPUs, as metrics whose names start with "system/".
class STEPSCOPE_API SystemMonitorHook : public Hook {
 public:
  explicit SystemMonitorHook(SystemMonitorOptions options = {});

  /// Each figure's latest and highest value, under its name without "system/".
  [[nodiscard]] const std::map<std::string, double>& latest() const { return latest_; }
  [[nodiscard]] const std::map<std::string, double>& peaks() const { return peaks_; }

  void on_run_begin(Context& context) override;
  void on_step_begin(Context& context) override;
  void on_run_end(Context& context) override;

 private:
  std::map<std::string, double> sample();

  SystemMonitorOptions options_;
  std::optional<SystemProbe> probe_;
  std::map<std::string, double> latest_;
  std::map<std::string, double> peaks_;
  Duration next_sample_{};
};

}  // namespace stepscope
