#pragma once

#include <stepscope/export.h>
#include <stepscope/hook.h>

#include <cstdint>
#include <map>
#include <string>

namespace stepscope {

/// The metrics of a step, or of a validation pass.
struct MetricRecord {
  /// For a pass, the step and epoch that it is in or else follows.
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  bool is_validation = false;
  Duration run_duration{};
  std::map<std::string, double> metrics{};
};

/// The base of a hook that stores metrics.
class STEPSCOPE_API MetricLogHook : public Hook {
 public:
  /// An override of these two must call them first.
  void on_run_begin(Context& context) override;
  void on_run_end(Context& context) override;
  void on_epoch_begin(Context& context) final;
  void on_step_end(Context& context) final;
  void on_validation(Context& context) final;

 protected:
  /// Not called for a step or pass with no metrics.
  virtual void write(const MetricRecord& record) = 0;

 private:
  void pass_on(const Context& context, std::int64_t step, std::map<std::string, double> metrics);

  std::int64_t epoch_ = 0;
};

}  // namespace stepscope
