#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/hook.h>
#include <stepscope/timings.h>

#include <cstdint>
#include <optional>

namespace stepscope {

struct TimerOptions {
  /// Unset: the count or metric "samples", in the steps that have it.
  std::optional<std::int64_t> samples_per_step{};
  std::int64_t skip_first = 0;  ///< Steps of warm-up to leave out.
  bool report = true;           ///< Print the table when the run ends.
  Console console{};
};

/// Times each step's wait for data, its processing and each hook.
class STEPSCOPE_API TimerHook : public Hook {
 public:
  explicit TimerHook(TimerOptions options = {});

  [[nodiscard]] const Timings& timings() const { return timings_; }

  void on_run_begin(Context& context) override;
  void on_step_timed(Context& context) override;
  void on_run_end(Context& context) override;

 private:
  TimerOptions options_;
  Timings timings_;
  std::int64_t first_step_ = 0;
};

}  // namespace stepscope
