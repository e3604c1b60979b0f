#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "base/disk_reserve.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

// Renaming over /dev/stdout or a named pipe would replace it instead of writing to it.
bool is_special_file(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

std::string path_in_proc(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

std::string scratch_name() {
  static std::atomic<std::uint64_t> counter{0};
  return ".stepscope-" + std::to_string(::getpid()) + "-" + std::to_string(counter++) + ".tmp";
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, const OutputFileOptions& options)
    : path_(std::move(path)),
      compressor_(make_compressor(options.compression)),
      replaces_(options.replaces),
      keeps_disk_reserve_(options.keeps_disk_reserve) {
  if (is_special_file(path_)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    scratch_folder_ = options.scratch_folder.empty() ? path_.parent_path() : options.scratch_folder;
    scratch_folder_ = scratch_folder_.empty() ? "." : scratch_folder_;
    descriptor_ = open_unnamed(scratch_folder_);
    if (descriptor_ < 0) {
      open_named_scratch();
    }
  }
  if (descriptor_ < 0) {
    fail(errno);
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
  if (!scratch_path_.empty()) {
    ::unlink(scratch_path_.c_str());
  }
}

void OutputFile::write(std::string_view bytes) {
  write_raw(compressor_ ? compressor_->compress(bytes) : bytes);
}

std::uint64_t OutputFile::commit() {
  if (compressor_) {
    write_raw(compressor_->finish());
  }
  if (!scratch_folder_.empty() && scratch_path_.empty()) {
    name_scratch();
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) {
    fail(errno);
  }
  if (std::error_code ignored; !scratch_path_.empty() && !replaces_ && exists(path_, ignored)) {
    fail(EEXIST);
  }
  if (!scratch_path_.empty() && std::rename(scratch_path_.c_str(), path_.c_str()) != 0) {
    fail(errno);
  }
  scratch_path_.clear();
  return size_;
}

void OutputFile::write_raw(std::string_view bytes) {
  if (keeps_disk_reserve_ && !scratch_folder_.empty()) {
    if (const std::error_code full = check_disk_reserve(scratch_folder_, bytes.size())) {
      throw_write_error(path_, full);
    }
  }
  if (const int error = write_all(descriptor_, bytes); error != 0) {
    fail(error);
  }
  size_ += bytes.size();
}

void OutputFile::open_named_scratch() {
  // Processes in other containers can share both the folder and our process id.
  for (bool taken = true; taken; taken = descriptor_ < 0 && errno == EEXIST) {
    scratch_path_ = scratch_folder_ / scratch_name();
    descriptor_ = ::open(scratch_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
}

/// A link replaces nothing, so over an older file it takes a scratch name and a rename.
void OutputFile::name_scratch() {
  int error = link_unnamed(descriptor_, path_);
  while (error == EEXIST && replaces_) {
    const std::filesystem::path scratch = scratch_folder_ / scratch_name();
    error = link_unnamed(descriptor_, scratch);
    scratch_path_ = error == 0 ? scratch : "";
  }
  if (error != 0) {
    fail(error);
  }
}

void OutputFile::fail(int error) const {
  throw_write_error(path_, {error, std::generic_category()});
}

int open_unnamed(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor >= 0 && ::access(path_in_proc(descriptor).c_str(), F_OK) != 0) {
    ::close(descriptor);
    return -1;
  }
  return descriptor;
}

int link_unnamed(int descriptor, const std::filesystem::path& path) {
  const int result = ::linkat(AT_FDCWD, path_in_proc(descriptor).c_str(), AT_FDCWD, path.c_str(),
                              AT_SYMLINK_FOLLOW);
  return result == 0 ? 0 : errno;
}

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void throw_write_error(const std::filesystem::path& path, std::error_code error) {
  throw std::system_error(error, "stepscope: cannot write " + printable(path.string()));
}

OutputFile open_export(const std::filesystem::path& path, const char* example,
                       bool keeps_disk_reserve) {
  if (!path.has_filename()) {
    throw std::invalid_argument("stepscope: the path \"" + printable(path.string()) +
                                "\" names no file; give one such as \"" + example + "\"");
  }
  if (path.has_parent_path()) {
    make_folder(path.parent_path());
  }
  // Write through a link, as opening it would, instead of replacing it.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  return {error ? path : target,
          {.compression = compression_named_by(path), .keeps_disk_reserve = keeps_disk_reserve}};
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw_write_error(folder, error);
  }
}

}  // namespace stepscope::detail
