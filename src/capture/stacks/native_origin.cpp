#include "capture/stacks/native_origin.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

namespace stepscope::detail {
namespace {

using Texts = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Texts starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return text.find(part) != std::string_view::npos; });
}

std::string_view file_name_of(const Module& module) {
  return std::string_view(module.path).substr(module.path.rfind('/') + 1);
}

/// `folder` is "/lib/" or "/include/".
bool is_installed(std::string_view path, std::string_view folder) {
  if (starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib", "/usr/include/", "/usr/local/lib",
                             "/usr/local/include/", "/usr/local/cuda", "/usr/local/nvidia/",
                             "/opt/rocm", "/opt/intel/", "/nix/store/"}) ||
      contains_any(path, {"/site-packages/", "/dist-packages/", "/lib-dynload/",
                          "/vcpkg_installed/", "/.conan", "/_deps/"})) {
    return true;
  }
  const std::size_t at = path.find(folder);
  std::error_code unknown;
  return at != std::string_view::npos &&
         std::filesystem::exists(std::string(path.substr(0, at)) + "/conda-meta", unknown);
}

}  // namespace

Origin origin_of_module(const Module& module) {
  const std::string_view name = file_name_of(module);
  if (module.is_program) {
    return Origin::user;
  }
  if (name == "libstepscope_preload.so") {
    return Origin::system;  // It stands in for functions of LibTorch and of the C++ library.
  }
  if (name.starts_with("libstepscope") || module.path.find("/stepscope/_C.") != std::string::npos) {
    return Origin::profiler;
  }
  if (starts_with_any(name, {"libtorch.", "libtorch_", "libc10", "libcuda", "libcublas", "libcudnn",
                             "libcupti", "libnccl", "libamdhip"}) ||
      contains_any(module.path, {"/torchinductor_", "/aotinductor/"}) || is_inductors_file(name)) {
    return Origin::torch;
  }
  if (starts_with_any(name, {"libc.",
                             "libc-",
                             "libm.",
                             "libm-",
                             "libmvec",
                             "libpthread",
                             "libstdc++",
                             "libc++",
                             "libgcc",
                             "ld-",
                             "linux-vdso",
                             "libgomp",
                             "libomp",
                             "libiomp",
                             "libmkl",
                             "libdnnl",
                             "libsleef",
                             "libopenblas",
                             "libscipy_openblas",
                             "libffi"})) {
    return Origin::system;
  }
  return is_installed(module.path, "/lib/") ? Origin::library : Origin::user;
}

bool is_interpreter(const Module& module) {
  const std::string_view name = file_name_of(module);
  return module.is_program ? name == "python" || name.starts_with("python3")
                           : name.starts_with("libpython3");
}

Origin origin_in_user_module(const Location& location) {
  const std::string_view file = location.line > 0 ? location.file : std::string_view();
  // Debug information knows best: a user may well write in one of these namespaces.
  const std::string_view function = location.line > 0 ? std::string_view() : location.function;
  if (function.starts_with("stepscope::") || contains_any(file, {"/include/stepscope/"})) {
    return Origin::profiler;
  }
  const bool is_a_librarys =
      starts_with_any(function, {"std::", "torch::", "at::", "c10::", "caffe2::", "pybind11::",
                                 "__", "_start", "_Py", "operator new", "operator delete"}) ||
      contains_any(file, {"/include/c++/", "/include/torch/", "/include/ATen/", "/include/c10/",
                          "/lib/gcc/", "/lib/clang/", "/sysroot/", "sysdeps/", "/compiler-rt/"}) ||
      is_installed(file, "/include/");
  return is_a_librarys ? Origin::system : Origin::user;
}

}  // namespace stepscope::detail
