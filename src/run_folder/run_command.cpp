#include "run_folder/run_command.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRequestName = "save-now";
constexpr const char* kLockExtension = ".unsaved";

}  // namespace

void ask_profilers_to_save(const RunCommand& command) {
  const fs::path& folder = command.scratch_folders.front();
  std::ofstream(folder / kRequestName).close();
  // A stopped process never answers, and whoever sent the signal may kill us soon.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  const auto is_unsaved = [](const fs::path& file) {
    return file.extension() == kLockExtension && is_live(file);
  };
  while (std::ranges::any_of(files_in(folder), is_unsaved) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::error_code never_made;
  fs::remove(folder / kRequestName, never_made);
}

SaveRequests::SaveRequests(const RunCommand& command, const std::string& worker)
    : request_(command.scratch_folders.front() / kRequestName),
      lock_path_(command.scratch_folders.front() / (worker + kLockExtension)) {
  lock();
}

bool SaveRequests::is_asked() {
  std::error_code unknown;
  const bool is_requested = fs::exists(request_, unknown);
  if (!is_requested && !unsaved_) {
    lock();  // The program has outlived the signal, and may get another.
  }
  return is_requested && unsaved_;
}

void SaveRequests::lock() {
  if (const int file = ::open(lock_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
      file >= 0) {
    unsaved_.emplace(file);
  }
}

}  // namespace stepscope::detail
