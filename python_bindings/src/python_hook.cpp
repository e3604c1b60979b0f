#include "python_hook.h"

#include <functional>
#include <set>
#include <string>
#include <utility>

namespace stepscope::python {
namespace {

class PythonHook final : public Hook {
 public:
  PythonHook(Held hook, Held context)
      : hook_(std::move(hook)),
        context_(std::move(context)),
        overridden_(hook_->attr("_overridden_callbacks")().cast<Names>()),
        name_(utf8(hook_->attr("_label")())),
        encloses_(py::bool_(hook_->attr("encloses_other_hooks")())) {}

  void on_run_begin(Context& /*context*/) override { call("on_run_begin"); }
  void on_epoch_begin(Context& /*context*/) override { call("on_epoch_begin"); }
  void on_fetch_begin(Context& /*context*/) override { call("on_fetch_begin"); }
  void on_fetch_end(Context& /*context*/) override { call("on_fetch_end"); }
  void on_step_begin(Context& /*context*/) override { call("on_step_begin"); }
  void on_phase_begin(Context& /*context*/) override { call("on_phase_begin"); }
  void on_phase_end(Context& /*context*/) override { call("on_phase_end"); }
  void on_step_end(Context& /*context*/) override { call("on_step_end"); }
  void on_step_timed(Context& /*context*/) override { call("on_step_timed"); }
  void on_validation_begin(Context& /*context*/) override { call("on_validation_begin"); }
  void on_validation(Context& /*context*/) override { call("on_validation"); }
  void on_epoch_end(Context& /*context*/) override { call("on_epoch_end"); }
  void on_exception(Context& /*context*/) override { call("on_exception"); }
  void on_run_end(Context& /*context*/) override { call("on_run_end"); }
  void on_hook_begin(Context& /*context*/, const std::string& hook_name) override {
    call("on_hook_begin", hook_name);
  }
  void on_hook_end(Context& /*context*/, const std::string& hook_name) override {
    call("on_hook_end", hook_name);
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool encloses_other_hooks() const override { return encloses_; }

 private:
  using Names = std::set<std::string, std::less<>>;

  /// A method that the class leaves alone costs no call into Python.
  void call(const char* method, const auto&... arguments) const {
    if (overridden_.contains(std::string_view(method))) {
      const py::gil_scoped_acquire lock;
      hook_->attr(method)(*context_, arguments...);
    }
  }

  Held hook_;
  Held context_;
  Names overridden_;
  std::string name_;
  bool encloses_;
};

}  // namespace

std::shared_ptr<Hook> to_hook(const Held& hook, const Held& context) {
  if (!py::isinstance(*hook, py::module_::import("stepscope._hook").attr("Hook"))) {
    throw py::type_error("stepscope: " + describe(*hook) +
                         " is no hook; add an instance of a subclass of stepscope.Hook");
  }
  if (const py::object built_in = hook->attr("_built_in")(); !built_in.is_none()) {
    return built_in.cast<std::shared_ptr<Hook>>();
  }
  return std::make_shared<PythonHook>(hook, context);
}

}  // namespace stepscope::python
