#pragma once

#include <stepscope/export.h>

#include <map>
#include <memory>
#include <string>

namespace stepscope {

/// Reads how busy the process, the machine and its NVIDIA GPUs are.
class STEPSCOPE_API SystemProbe {
 public:
  explicit SystemProbe(bool with_gpus = true);
  SystemProbe(const SystemProbe&) = delete;
  SystemProbe& operator=(const SystemProbe&) = delete;
  ~SystemProbe();

  /// Figures by name. Rates cover the time since the previous call, so the first has none. What
  /// cannot be read is absent.
  [[nodiscard]] std::map<std::string, double> sample();

  /// Why an NVIDIA driver that is installed gives no figures. Otherwise empty.
  [[nodiscard]] std::string gpu_error() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope
