#pragma once

#include <stepscope/core.h>

#include <functional>
#include <map>
#include <string>
#include <utility>

namespace test {

/// Notes each callback in a shared journal, as "label:callback ", and runs any action set for it.
class JournalHook : public stepscope::Hook {
 public:
  using Context = stepscope::Context;

  explicit JournalHook(std::string& journal, std::string label = {})
      : journal_(&journal), label_(std::move(label)) {}

  std::map<std::string, std::function<void(Context&)>> actions;

  [[nodiscard]] std::string name() const override { return label_; }
  void on_run_begin(Context& context) override { note("run(", context); }
  void on_epoch_begin(Context& context) override { note("epoch(", context); }
  void on_fetch_begin(Context& context) override { note("fetch(", context); }
  void on_fetch_end(Context& context) override { note(")fetch", context); }
  void on_step_begin(Context& context) override { note("step(", context); }
  void on_phase_begin(Context& context) override { note("phase(", context); }
  void on_phase_end(Context& context) override { note(")phase", context); }
  void on_step_end(Context& context) override { note(")step", context); }
  void on_validation_begin(Context& context) override { note("pass(", context); }
  void on_validation(Context& context) override { note(")pass", context); }
  void on_epoch_end(Context& context) override { note(")epoch", context); }
  void on_exception(Context& context) override { note("exception", context); }
  void on_run_end(Context& context) override { note(")run", context); }

 private:
  void note(const std::string& callback, Context& context) {
    *journal_ += (label_.empty() ? "" : label_ + ":") + callback + " ";
    if (const auto action = actions.find(callback); action != actions.end()) {
      action->second(context);
    }
  }

  std::string* journal_;
  std::string label_;
};

}  // namespace test
