#pragma once

#include <stepscope/export.h>
#include <stepscope/hook.h>

#include <functional>
#include <string>

namespace stepscope {

/// Designated initializers must follow this order.
struct LambdaOptions {
  using Callback = std::function<void(Context&)>;

  std::string name = "LambdaHook";
  Callback on_run_begin{};
  Callback on_epoch_begin{};
  Callback on_fetch_begin{};
  Callback on_fetch_end{};
  Callback on_step_begin{};
  Callback on_phase_begin{};
  Callback on_phase_end{};
  Callback on_step_end{};
  Callback on_step_timed{};
  Callback on_validation_begin{};
  Callback on_validation{};
  Callback on_epoch_end{};
  Callback on_exception{};
  Callback on_run_end{};
};

/// A hook made of functions, with no class to write.
class STEPSCOPE_API LambdaHook : public Hook {
 public:
  explicit LambdaHook(LambdaOptions options);

  [[nodiscard]] std::string name() const override { return options_.name; }

  void on_run_begin(Context& context) override { call(options_.on_run_begin, context); }
  void on_epoch_begin(Context& context) override { call(options_.on_epoch_begin, context); }
  void on_fetch_begin(Context& context) override { call(options_.on_fetch_begin, context); }
  void on_fetch_end(Context& context) override { call(options_.on_fetch_end, context); }
  void on_step_begin(Context& context) override { call(options_.on_step_begin, context); }
  void on_phase_begin(Context& context) override { call(options_.on_phase_begin, context); }
  void on_phase_end(Context& context) override { call(options_.on_phase_end, context); }
  void on_step_end(Context& context) override { call(options_.on_step_end, context); }
  void on_step_timed(Context& context) override { call(options_.on_step_timed, context); }
  void on_validation_begin(Context& context) override {
    call(options_.on_validation_begin, context);
  }
  void on_validation(Context& context) override { call(options_.on_validation, context); }
  void on_epoch_end(Context& context) override { call(options_.on_epoch_end, context); }
  void on_exception(Context& context) override { call(options_.on_exception, context); }
  void on_run_end(Context& context) override { call(options_.on_run_end, context); }

 private:
  static void call(const LambdaOptions::Callback& callback, Context& context);

  LambdaOptions options_;
};

}  // namespace stepscope
