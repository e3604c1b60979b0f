#include "loop/step_ledger.h"

#include <algorithm>

namespace stepscope::detail {

void StepLedger::open() {
  lines_.clear();
  lines_.emplace_back();
  running_line_ = 0;
  running_since_ = now();
  open_ = true;
}

void StepLedger::close(bool keep) {
  charge_to(Account::other);
  open_ = false;
  if (keep) {
    lines_.swap(kept_lines_);
  }
}

void StepLedger::charge_to(Account account, std::string_view name) {
  if (!open_) {
    return;
  }
  const Nanoseconds time = now();
  lines_[running_line_].time += time - std::exchange(running_since_, time);
  const auto found = std::ranges::find_if(
      lines_, [&](const Line& line) { return line.account == account && line.name == name; });
  running_line_ = static_cast<std::size_t>(found - lines_.begin());
  if (found == lines_.end()) {
    lines_.push_back({.account = account, .name = std::string(name)});
  }
}

StepTimes StepLedger::times() const {
  std::vector<Line> lines = open_ ? lines_ : kept_lines_;
  if (open_) {
    lines[running_line_].time += now() - running_since_;
  }
  StepTimes times;
  for (const Line& line : lines) {
    times.wall += line.time;
    switch (line.account) {
      case Account::other:
        times.other = line.time;
        break;
      case Account::data:
        times.data = line.time;
        break;
      case Account::validation:
        times.validation = line.time;
        break;
      case Account::phase:
        times.phases[line.name] = line.time;
        break;
      case Account::hook:
        times.hooks[line.name] = line.time;
        break;
    }
  }
  return times;
}

}  // namespace stepscope::detail
