#include "preload/profiler_library.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>

#include "preload/loaded_objects.h"

namespace stepscope::injected {
namespace {

constexpr const char* kLibTorch = "libtorch_cpu.so";
constexpr std::array kOtherTorchLibraries{STEPSCOPE_OTHER_TORCH_LIBRARIES};

constinit pthread_once_t loading = PTHREAD_ONCE_INIT;
constinit bool tried_loading = false;
constinit ProfilerLibrary library{};

template <class Function>
void find(void* object, const char* name, Function*& function) {
  function = object != nullptr ? reinterpret_cast<Function*>(::dlsym(object, name)) : nullptr;
}

/// Another release may have every symbol, and still lay its objects out differently.
bool check_release(const PathText& libtorch) {
  std::uint64_t (*abi_version)() = nullptr;
  find(::dlopen(libtorch.data(), RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_abi_version", abi_version);
  std::array<char, 32> release{"an older one"};
  if (abi_version != nullptr) {
    const auto major = static_cast<std::uint8_t>(abi_version() >> 56U);
    const auto minor = static_cast<std::uint8_t>(abi_version() >> 48U);
    if (major == STEPSCOPE_TORCH_MAJOR && minor == STEPSCOPE_TORCH_MINOR) {
      return true;
    }
    std::snprintf(release.data(), release.size(), "%d.%d", major, minor);
  }
  std::array<char, 256> cause{};
  std::snprintf(cause.data(), cause.size(),
                "stepscope was built against LibTorch %d.%d, and this is %s; rebuild stepscope "
                "against ",
                STEPSCOPE_TORCH_MAJOR, STEPSCOPE_TORCH_MINOR, release.data());
  refuse_process(cause.data(), libtorch.data());
  return false;
}

/// Null on failure, which `dlerror` explains.
void* open_profiler(const PathText& libtorch) {
  // A program that links stepscope keeps its copy, since a process can have only one recorder.
  if (const PathText own = find_loaded(STEPSCOPE_LIBRARY); own[0] != '\0') {
    return ::dlopen(own.data(), RTLD_NOW | RTLD_NOLOAD);
  }
  // Left to the loader, these would come from the LibTorch that we were built against.
  for (const char* name : kOtherTorchLibraries) {
    if (find_loaded(name)[0] == '\0' &&
        ::dlopen(beside(libtorch, name).data(), RTLD_LAZY) == nullptr) {
      return nullptr;
    }
  }
  // A missing symbol must fail here, and not in the middle of training.
  return ::dlopen(beside(path_of_shim(), "../" STEPSCOPE_LIBRARY).data(), RTLD_NOW);
}

void load() {
  tried_loading = true;
  if (std::getenv(kOutputVariable) == nullptr) {
    return;
  }
  const PathText libtorch = find_loaded(kLibTorch);
  if (libtorch[0] == '\0') {
    refuse_process("its LibTorch is linked statically; link it as a shared library");
    return;
  }
  if (!check_release(libtorch)) {
    return;
  }
  void* profiler = open_profiler(libtorch);
  find(profiler, "stepscope_injected_note", library.note);
  find(profiler, "stepscope_injected_surround", library.surround);
  find(profiler, "stepscope_injected_note_refusal", library.note_refusal);
  find(profiler, "stepscope_injected_start", library.start);
  if (library.start == nullptr) {
    const char* error = ::dlerror();
    refuse_process(
        "stepscope was built against another build of LibTorch, or with another compiler; rebuild "
        "it with the program's. The loader said: ",
        error != nullptr ? error : "nothing");
    return;
  }
  loaded_profiler = &library;
}

/// Loads libstepscope.so at the first call, or says why it cannot.
const ProfilerLibrary* profiler_library() {
  ::pthread_once(&loading, load);
  return loaded_profiler;
}

void start() {
  const int saved_errno = errno;
  if (profiler_library() != nullptr) {
    library.start();
  }
  errno = saved_errno;
}

[[gnu::constructor]] void start_if_libtorch_is_linked() {
  if (find_loaded(kLibTorch)[0] != '\0') {
    start();
  }
}

[[gnu::destructor]] void report_missed_libtorch() {
  if (!tried_loading && find_loaded(kLibTorch)[0] != '\0') {
    leave_note(kLateNote);
  }
}

}  // namespace

constinit std::atomic<const ProfilerLibrary*> loaded_profiler{nullptr};

// Wrapping dlopen would see the load itself, but would change where the program's own calls search.
void start_at_first_operator() {
  static constinit thread_local bool is_starting = false;
  // Python starts the profiler when torch has been imported, so that the import is not in it.
  if (!is_starting && find_loaded("libtorch_python.so")[0] == '\0') {
    is_starting = true;
    start();
    is_starting = false;
  }
}

/// For Python: the name under which the profiler is now loaded, or null.
extern "C" STEPSCOPE_API const char*
stepscope_preload_load_profiler() {  // NOLINT(misc-use-internal-linkage)
  return profiler_library() != nullptr ? STEPSCOPE_LIBRARY : nullptr;
}

}  // namespace stepscope::injected
