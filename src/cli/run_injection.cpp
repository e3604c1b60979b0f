#include "cli/run_injection.h"

#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "base/run_protocol.h"

#ifndef STEPSCOPE_SHIM_PLACES  // In a build without LibTorch.
#define STEPSCOPE_SHIM_PLACES ""
#endif

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kShim = "libstepscope_preload.so";
constexpr std::string_view kTagPattern = "XXXXXX";

fs::path find_shim_folder() {
  const fs::path own_folder = fs::read_symlink("/proc/self/exe").parent_path();
  std::istringstream places(STEPSCOPE_SHIM_PLACES);
  std::string searched;
  for (std::string place; std::getline(places, place, ':');) {
    fs::path folder = (own_folder / place).lexically_normal();
    if (fs::exists(folder / kShim)) {
      return folder;
    }
    searched += (searched.empty() ? "" : " or ") + folder.string();
  }
  if (searched.empty()) {
    throw std::runtime_error(
        "run needs the profiler, and this stepscope was built without LibTorch; build it with "
        "-DSTEPSCOPE_WITH_TORCH=ON, or install the Python package");
  }
  throw std::runtime_error("run needs " + std::string(kShim) + ", which is not in " + searched +
                           "; install stepscope again");
}

/// LD_PRELOAD and PYTHONPATH have no way to quote their separators, and the loader expands `$`.
bool fits_in_a_list(const fs::path& path) {
  return path.string().find_first_of(" :$") == std::string::npos;
}

/// One where temporary files go, and a spare in memory, since that disk may be the one that fills.
detail::RunCommand make_scratch_folders() {
  std::error_code unusable;
  fs::path temporary = fs::temp_directory_path(unusable);
  if (!temporary.is_absolute() || !fits_in_a_list(temporary)) {
    temporary = "/tmp";
  }
  detail::RunCommand command;
  int error = 0;
  for (const fs::path& parent : {temporary, fs::path("/dev/shm")}) {
    std::string name = parent / ("stepscope-run-" + std::string(kTagPattern));
    if (::mkdtemp(name.data()) != nullptr) {
      command.id = name.substr(name.size() - kTagPattern.size());
      command.scratch_folders.emplace_back(name);
    } else if (error == 0) {
      error = errno;
    }
  }
  if (command.scratch_folders.empty()) {
    throw std::system_error(error, std::generic_category(),
                            "cannot make a folder in " + temporary.string());
  }
  return command;
}

/// Joins a variable's list to `before` and `after`.
std::string extended(const std::string& before, const char* variable, const std::string& after) {
  const char* value = std::getenv(variable);
  std::string list;
  for (const std::string& part : {before, std::string(value != nullptr ? value : ""), after}) {
    list += (list.empty() || part.empty() ? "" : ":") + part;
  }
  return list;
}

}  // namespace

Injection::Injection() : shim_folder_(find_shim_folder()), command_(make_scratch_folders()) {
  if (!fits_in_a_list(shim_folder_)) {
    fs::create_directory_symlink(shim_folder_, scratch() / "shim");
    shim_folder_ = scratch() / "shim";
  }
}

Injection::~Injection() {
  for (const fs::path& folder : command_.scratch_folders) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
}

EnvironmentChanges Injection::environment() const {
  const std::vector<fs::path>& folders = command_.scratch_folders;
  return {{injected::kScratchVariable, scratch()},
          {injected::kSpareScratchVariable,
           folders.size() > 1 ? std::optional(folders.back().string()) : std::nullopt},
          {injected::kTagVariable, command_.id},
          {"LD_PRELOAD", extended("", "LD_PRELOAD", shim_folder_ / kShim)},
          {"PYTHONPATH", extended(shim_folder_, "PYTHONPATH", "")},
          // Or a program built with AddressSanitizer would refuse to start after any preload.
          {"ASAN_OPTIONS", extended("verify_asan_link_order=0", "ASAN_OPTIONS", "")}};
}

bool Injection::has_note(const char* note) const {
  return fs::exists(scratch() / note);
}

}  // namespace stepscope::cli
