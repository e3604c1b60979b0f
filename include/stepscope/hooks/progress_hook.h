#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/hook.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

struct ProgressOptions {
  /// The count of steps at which training will end. Unset: one bar for each epoch.
  std::optional<std::int64_t> total_steps{};
  /// Unset: the range's `size()` or, if it has none, the previous epoch's length.
  std::optional<std::int64_t> steps_per_epoch{};
  std::vector<std::string> metrics{};  ///< Empty: all but those under "system/".
  std::optional<Duration> interval{};  ///< Unset: 0.1 s on a terminal, and 10 s elsewhere.
  Console console{};
};

/// Shows a bar with the rate, the time left and the latest metrics; off a terminal, plain lines.
class STEPSCOPE_API ProgressHook : public Hook {
 public:
  explicit ProgressHook(ProgressOptions options = {});

  void on_run_begin(Context& context) override;
  void on_epoch_begin(Context& context) override;
  void on_step_end(Context& context) override;
  void on_validation(Context& context) override;
  void on_epoch_end(Context& context) override;
  void on_run_end(Context& context) override;

 private:
  struct Moment {
    std::int64_t steps = 0;
    Duration time{};
  };
  struct Bar {
    std::string label{};
    std::optional<std::int64_t> length{};
    std::int64_t steps_before = 0;
    Moment start{};
    Moment shown{};
    Duration due{};
    /// Decaying sums, for a rate that follows changes without jumping.
    double recent_steps = 0;
    double recent_seconds = 0;
  };

  void begin_bar(const Context& context, Bar bar);
  void show(const Context& context, bool is_last);
  [[nodiscard]] std::string listed(const std::map<std::string, double>& metrics) const;

  ProgressOptions options_;
  Bar bar_;
  std::optional<std::int64_t> previous_epoch_length_;
  std::map<std::string, double> latest_;
  bool has_seen_epoch_ = false;
};

}  // namespace stepscope
