#pragma once

#include <stepscope/context.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stepscope::detail {

enum class Account : std::uint8_t { other, data, validation, phase, hook };

/// Charges each instant of a step to exactly one account, so the accounts add up to the wall time.
class StepLedger {
 public:
  using Nanoseconds = std::chrono::nanoseconds;

  explicit StepLedger(std::function<Nanoseconds()> clock) : clock_(std::move(clock)) {}

  [[nodiscard]] Nanoseconds now() const {
    return clock_ ? clock_() : std::chrono::steady_clock::now().time_since_epoch();
  }

  void open();
  /// A step that is not kept, after an empty fetch, leaves the previous step's times in place.
  void close(bool keep);
  /// Time from now on goes to this account. Does nothing between steps.
  void charge_to(Account account, std::string_view name = {});

  /// The open step's times so far, or else the latest kept step's.
  [[nodiscard]] StepTimes times() const;

 private:
  struct Line {
    Account account = Account::other;
    std::string name;
    Nanoseconds time{};
  };

  std::function<Nanoseconds()> clock_;
  std::vector<Line> lines_;
  std::vector<Line> kept_lines_;
  std::size_t running_line_ = 0;
  Nanoseconds running_since_{};
  bool open_ = false;
};

}  // namespace stepscope::detail
