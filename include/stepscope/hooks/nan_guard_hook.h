#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/hook.h>

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace stepscope {

class STEPSCOPE_API NonFiniteError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class NanAction : std::uint8_t { raise, stop, warn };

struct NanGuardOptions {
  std::vector<std::string> metrics{};  ///< Empty: all.
  NanAction action = NanAction::raise;
  /// It acts at this many bad values of one metric in a row. Loss scaling makes a few on purpose.
  std::int64_t patience = 1;
  Console console{};
};

/// Throws `NonFiniteError`, stops or warns when a logged metric is NaN or infinite.
class STEPSCOPE_API NanGuardHook : public Hook {
 public:
  explicit NanGuardHook(NanGuardOptions options = {});

  /// The step in or after which it first acted.
  [[nodiscard]] std::optional<std::int64_t> tripped_step() const { return tripped_step_; }

  void on_run_begin(Context& context) override;
  void on_step_end(Context& context) override;
  void on_validation(Context& context) override;
  void on_epoch_end(Context& context) override;
  void on_run_end(Context& context) override;

 private:
  using Streaks = std::map<std::string, std::int64_t>;

  void check(Context& context, Streaks& streaks);
  void act(Context& context, const std::string& metric, double value);

  NanGuardOptions options_;
  Streaks step_streaks_;
  Streaks pass_streaks_;
  std::vector<std::string> never_logged_;
  bool has_checked_ = false;
  std::optional<std::int64_t> tripped_step_;
};

}  // namespace stepscope
