#pragma once

#include <dlfcn.h>

#include <cstddef>

// Functions for Python, made through its stable ABI, so that we need neither its headers nor a
// build for each release.

namespace stepscope::detail {

/// Python's `PyMethodDef`.
struct MethodDefinition {
  const char* name;
  void* (*function)(void* self, void* const* arguments, std::ptrdiff_t count);
  int flags = 0x80;  ///< METH_FASTCALL.
  const char* doc = "";
};

template <class Function>
void find_in_python(Function& function, const char* name) {
  function = reinterpret_cast<Function>(::dlsym(RTLD_DEFAULT, name));
}

/// A new `PyObject`. Hold Python's lock, and keep `definition` for good.
inline void* make_python_function(MethodDefinition& definition) {
  void* (*make)(MethodDefinition*, void*, void*) = nullptr;
  find_in_python(make, "PyCFunction_NewEx");
  return make(&definition, nullptr, nullptr);
}

}  // namespace stepscope::detail
