#include <stepscope/staged_path.h>

#include <fcntl.h>
#include <stepscope/text.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "base/paths.h"

namespace stepscope {
namespace {

namespace fs = std::filesystem;

std::error_code error_unless(bool succeeded) {
  return succeeded ? std::error_code() : std::error_code(errno, std::generic_category());
}

fs::path make_hidden_folder(const fs::path& parent, std::error_code& error) {
  std::string pattern = parent / ".stepscope-XXXXXX";
  error = error_unless(::mkdtemp(pattern.data()) != nullptr);
  return pattern;
}

std::error_code flush_to_disk(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return error_unless(false);
  }
  // Some file systems have no such call.
  const std::error_code error =
      error_unless(::fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP);
  ::close(descriptor);
  return error;
}

std::error_code rename_to_free_name(const fs::path& from, const fs::path& to) {
  std::error_code error = error_unless(
      ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0);
  if (error == std::errc::invalid_argument || error == std::errc::function_not_supported) {
    // NFS has no such flag.
    return fs::exists(fs::symlink_status(to, error))
               ? std::make_error_code(std::errc::file_exists)
               : error_unless(std::rename(from.c_str(), to.c_str()) == 0);
  }
  return error;
}

}  // namespace

StagedPath::StagedPath(fs::path folder, std::string stem, std::string extension)
    : folder_(std::move(folder)), stem_(std::move(stem)), extension_(std::move(extension)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  check(error);
  stage_ = make_hidden_folder(folder_, error);
  check(error);
}

StagedPath::~StagedPath() {
  std::error_code ignored;
  fs::remove_all(stage_, ignored);
}

fs::path StagedPath::commit() {
  check_written();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(stage_)) {
    check(entry.is_symlink() ? std::error_code() : flush_to_disk(entry));
  }
  for (int number = 1;; ++number) {
    fs::path name = folder_ / (detail::numbered_name(stem_, number) + extension_);
    if (const std::error_code error = rename_to_free_name(path(), name);
        error != std::errc::file_exists) {
      check(error);
      check(flush_to_disk(folder_));
      return name;
    }
  }
}

void StagedPath::check_written() const {
  const std::string name = printable(path().filename().string());
  // Whatever lies beside the path would be lost with the stage.
  for (const fs::directory_entry& entry : fs::directory_iterator(stage_)) {
    if (entry.path() != path()) {
      throw std::runtime_error("stepscope: \"" + printable(entry.path().filename().string()) +
                               "\" was written beside \"" + name +
                               "\"; for several files, make that path a folder");
    }
  }
  if (!fs::exists(path()) || fs::is_empty(path())) {
    throw std::runtime_error("stepscope: nothing was written to \"" + name + "\" in " +
                             printable(folder_.string()));
  }
}

void StagedPath::check(std::error_code error) const {
  if (error) {
    throw std::system_error(error, "stepscope: cannot save in " + printable(folder_.string()));
  }
}

std::error_code discard(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(path, error))) {
    fs::remove(path, error);
    return error;
  }
  const fs::path hidden = make_hidden_folder(path.parent_path(), error);
  if (!error) {
    const std::error_code moving = error_unless(std::rename(path.c_str(), hidden.c_str()) == 0);
    fs::remove_all(hidden, error);
    return moving ? moving : error;
  }
  return error;
}

}  // namespace stepscope
