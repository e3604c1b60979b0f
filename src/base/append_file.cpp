#include "base/append_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/disk_reserve.h"
#include "base/output_file.h"
#include "base/paths.h"
#include "base/sigpipe_shield.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kRewriteChunk = std::size_t{1} << 16U;
constexpr std::uint64_t kBlockBytes = 4096;

std::uint64_t blocks_for(std::uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes;
}

/// Standard output or error, if `path` leads to the same place.
std::optional<int> standard_stream_at(const fs::path& path) {
  struct stat named{};
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    if (struct stat open{}; ::stat(path.c_str(), &named) == 0 && ::fstat(descriptor, &open) == 0 &&
                            named.st_dev == open.st_dev && named.st_ino == open.st_ino) {
      return descriptor;
    }
  }
  return std::nullopt;
}

bool has_content(const fs::path& path) {
  std::error_code error;
  return fs::file_size(path, error) > 0 && !error;
}

}  // namespace

AppendFile::AppendFile(const fs::path& wanted) : path_(wanted) {
  if (const std::optional<int> standard = standard_stream_at(wanted)) {
    // Opened anew, it would have an offset of its own, and the program's prints would overwrite
    // ours.
    is_stream_ = true;
    descriptor_ = ::fcntl(*standard, F_DUPFD_CLOEXEC, 0);
    check(descriptor_ >= 0);
    return;
  }
  std::error_code absent;
  is_stream_ = fs::is_other(wanted, absent);
  make_folder(wanted.parent_path());
  for (int number = 2; !claim(); ++number) {
    path_.replace_filename(numbered_name(wanted.stem(), number) + wanted.extension().string());
  }
  note_inode();
}

AppendFile::~AppendFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

bool AppendFile::claim() {
  if (!is_stream_ && has_content(path_)) {
    return false;
  }
  // A pipe with no reader would hold up `open` for ever.
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  check(descriptor_ >= 0 && ::fcntl(descriptor_, F_SETFL, O_APPEND) == 0);
  // Ranks that start together all find the file empty.
  if (!is_stream_ && ((::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
                      has_content(path_))) {
    ::close(std::exchange(descriptor_, -1));
  }
  return descriptor_ >= 0;
}

void AppendFile::append(std::string_view bytes) {
  // Text that fits in the file's last block takes no more of the disk, so most rows need no check.
  if (const std::uint64_t blocks = blocks_for(size_ + bytes.size()) - blocks_for(size_);
      blocks > 0 && !is_stream_) {
    check_room(blocks * kBlockBytes);
  }
  const SigpipeShield shield;
  if (const int error = write_all(descriptor_, bytes); error != 0) {
    if (!is_stream_) {
      std::ignore = ::ftruncate(descriptor_, static_cast<off_t>(size_));  // No half record.
    }
    throw_write_error(path_, {error, std::generic_category()});
  }
  if (std::exchange(size_, size_ + bytes.size()) == 0) {
    // Some mounted object stores tell a file's size only once it is closed. Each record would then
    // start a new file.
    tells_status_ = !was_disturbed();
  }
}

void AppendFile::rewrite(const Edit& edit) {
  check_room(size_);
  const SigpipeShield shield;
  std::ifstream old(path_, std::ios::binary);
  check(old.is_open());
  old.exceptions(std::ios::badbit);
  OutputFile file(fs::canonical(path_), {});
  std::string pending;
  const auto flush = [&] {
    check_room(pending.size());
    file.write(std::exchange(pending, {}));
  };
  edit(old, [&](std::string_view text) {
    if (pending.append(text).size() >= kRewriteChunk) {
      flush();
    }
  });
  flush();
  const fs::perms permissions = fs::status(path_).permissions();
  size_ = file.commit();
  ::close(descriptor_);
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  check(descriptor_ >= 0);
  ::fchmod(descriptor_, static_cast<mode_t>(permissions));
  note_inode();
}

void AppendFile::close() {
  if (!is_stream_) {
    ::flock(descriptor_, LOCK_UN);  // A forked loader worker would go on holding the lock.
  }
  check(descriptor_ < 0 || ::close(std::exchange(descriptor_, -1)) == 0);
}

bool AppendFile::was_disturbed() const {
  if (is_stream_ || !tells_status_) {
    return false;
  }
  // Unlike `stat`, this does not make a network file system send what was written.
  struct statx status{};
  if (::statx(AT_FDCWD, path_.c_str(), AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE, &status) != 0) {
    return errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
  }
  return status.stx_ino != inode_ || status.stx_size != size_;
}

void AppendFile::note_inode() {
  struct stat status{};
  ::fstat(descriptor_, &status);
  inode_ = status.st_ino;
}

void AppendFile::check_room(std::uint64_t bytes) const {
  // The file itself, not its folder, since it may be a link to another disk.
  if (const std::error_code error = check_disk_reserve(path_, bytes)) {
    throw_write_error(path_, error);
  }
}

void AppendFile::check(bool succeeded) const {
  if (!succeeded) {
    throw_write_error(path_, {errno, std::generic_category()});
  }
}

}  // namespace stepscope::detail
