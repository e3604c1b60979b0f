#include "errors.h"

#include <stepscope/hooks/nan_guard_hook.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "values.h"

namespace stepscope::python {
namespace {

/// Hooks written in C++ can read its message.
struct PassingException : std::runtime_error {
  PassingException(const std::string& message, Held held)
      : std::runtime_error(message), object(std::move(held)) {}

  Held object;
};

std::string message_of(py::handle exception) {
  std::string type = Py_TYPE(exception.ptr())->tp_name;
  try {
    const std::string message = utf8(py::str(exception));
    return message.empty() ? type : type + ": " + message;
  } catch (const std::exception&) {  // Its own `__str__` failed.
    return type;
  }
}

/// Messages name remedies as C++ spells them.
py::str in_python_spelling(std::string message) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"std::make_shared", "its class"},
      {" = true", "=True"},
      {"leave it false", "leave it False"},
      {"ProfilerActivity::cpu", "ProfilerActivity.CPU"},
      {"ProfilerActivity::cuda", "ProfilerActivity.CUDA"},
      {"Engine::automatic", R"("automatic")"},
      {"Engine::native", R"(engine="native")"},
      {"Engine::kineto", R"(engine="kineto")"},
      {"trace_per = TracePer::none", R"(trace_per="none")"},
      {"TracePer::epoch", R"(trace_per="epoch")"},
      {"LoopOptions::", ""},
      {"FitOptions::", ""},
      {"CheckpointOptions::", ""},
      {"EarlyStoppingOptions::", ""},
      {"NanGuardOptions::", ""},
      {"ProgressOptions::", ""},
      {"SystemMonitorOptions::", ""},
      {"TimerOptions::", ""},
      {"Schedule::", "the schedule's "},
      {"Loop::", "Loop."},
      {"Context::", "Context."},
      {"Profiler::", "Profiler."},
  });
  for (const auto& [cpp, python] : kSpellings) {
    for (std::size_t at = message.find(cpp); at != std::string::npos;
         at = message.find(cpp, at + python.size())) {
      message.replace(at, cpp.size(), python);
    }
  }
  return text(message);
}

void raise(const std::exception_ptr& exception) {
  const py::object error = exception_object(exception);
  py::set_error(py::type::handle_of(error), error);
}

}  // namespace

std::exception_ptr passing_exception(py::handle exception) {
  if (!exception || exception.is_none() || py::isinstance(exception, PyExc_GeneratorExit)) {
    return nullptr;
  }
  return std::make_exception_ptr(
      PassingException(message_of(exception), hold(py::reinterpret_borrow<py::object>(exception))));
}

py::object exception_object(const std::exception_ptr& exception) {
  if (!exception) {
    return py::none();
  }
  try {
    std::rethrow_exception(exception);
  } catch (const PassingException& passing) {
    return *passing.object;
  } catch (const py::error_already_set& error) {
    return error.value();
  } catch (const py::builtin_exception& error) {
    error.set_error();
    return py::error_already_set().value();
  } catch (const std::system_error& error) {
    return py::handle(PyExc_OSError)(error.code().value(), text(error.what()));
  } catch (const NonFiniteError& error) {
    return py::handle(PyExc_FloatingPointError)(text(error.what()));
  } catch (const std::invalid_argument& error) {
    return py::handle(PyExc_ValueError)(in_python_spelling(error.what()));
  } catch (const std::exception& error) {
    return py::handle(PyExc_RuntimeError)(in_python_spelling(error.what()));
  }
}

void print_exception(const std::exception_ptr& exception) noexcept {
  const py::error_scope keep_the_passing_error;
  try {
    raise(exception);
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "stepscope: a hook failed, and so did describing why");
  }
  PyErr_WriteUnraisable(nullptr);
}

void bind_errors() {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      std::rethrow_exception(exception);
    } catch (const std::logic_error&) {
      raise(exception);
    } catch (const std::system_error&) {
      raise(exception);
    } catch (const NonFiniteError&) {
      raise(exception);
    }
  });
}

}  // namespace stepscope::python
