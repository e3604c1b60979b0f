#include "capture/stacks/python_layout.h"

#include <dlfcn.h>

#include <atomic>
#include <string_view>

namespace stepscope::detail {
namespace {

// clang-format off
constexpr auto kPythonLayouts = std::to_array<PythonLayout>({
//        thread    C frame  frame             code                        string
    {10,  176, 24,  48, 8,   24, 32, 96, 0,    40, 0,  104, 112, 120, 0,    48, 72},
    {11,  152, 8,   56, 16,  48, 32, 56, 68,   72, 0,  112, 120, 136, 184,  48, 72},
    {12,  136, 0,   56, 8,   8,  0,  56, 70,   68, 92, 112, 120, 136, 192,  40, 56},
    {13,  152, 72,  0,  0,   8,  0,  56, 70,   68, 92, 112, 120, 136, 200,  40, 56},
    {14,  152, 72,  0,  0,   8,  0,  56, 74,   68, 92, 112, 120, 136, 208,  40, 56},
});
// clang-format on

constinit std::atomic<const PythonRuntime*> found_runtime{nullptr};

template <class Type>
Type python_symbol(const char* name) {
  return reinterpret_cast<Type>(::dlsym(RTLD_DEFAULT, name));
}

}  // namespace

std::string find_python() {
  const auto get_version = python_symbol<const char* (*)()>("Py_GetVersion");
  if (get_version == nullptr || found_runtime != nullptr) {
    return {};
  }
  const std::string_view version = get_version();
  const bool is_free_threaded = version.find("free-threading") != std::string_view::npos;
  const bool is_debug = python_symbol<void*>("_Py_NegativeRefcount") != nullptr;
  for (const PythonLayout& layout : kPythonLayouts) {
    if (version.starts_with("3." + std::to_string(layout.minor) + ".") && !is_free_threaded &&
        !is_debug && sizeof(Address) == 8) {
      found_runtime = new PythonRuntime{
          .layout = layout,
          .code_type = python_symbol<Address>("PyCode_Type"),
          .string_type = python_symbol<Address>("PyUnicode_Type"),
          .bytes_type = python_symbol<Address>("PyBytes_Type"),
          .is_initialized = python_symbol<int (*)()>("Py_IsInitialized"),
          .this_thread = python_symbol<Address (*)()>("PyGILState_GetThisThreadState"),
          .main_interpreter = python_symbol<Address (*)()>("PyInterpreterState_Main"),
          .first_thread = python_symbol<Address (*)(Address)>("PyInterpreterState_ThreadHead")};
      return {};
    }
  }
  return "stacks have no Python frames: those of CPython 3.10 to 3.14 can be read, and this is " +
         std::string(version.substr(0, version.find(' '))) +
         (is_free_threaded ? ", free-threaded" : "") + (is_debug ? ", built for debugging" : "");
}

const PythonRuntime* python_runtime() {
  return found_runtime.load(std::memory_order_acquire);
}

}  // namespace stepscope::detail
