#include "base/live_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>

namespace stepscope::detail {
namespace {

// Each is a descriptor plus one, or 0. A process has a few at most.
constinit std::array<std::atomic<int>, 8> held{};

/// Or a loader's worker that outlived its parent would keep it looking alive.
void close_in_child() {
  for (std::atomic<int>& slot : held) {
    if (const int stored = slot.exchange(0); stored != 0) {
      ::close(stored - 1);
    }
  }
}

void replace_held(int from, int to) {
  for (std::atomic<int>& slot : held) {
    if (int expected = from; slot.compare_exchange_strong(expected, to)) {
      return;
    }
  }
}

/// Past any data, since some network file systems let no one else read what is locked.
struct flock last_byte() {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = off_t{1} << 40U;
  range.l_len = 1;
  return range;
}

}  // namespace

LiveLock::LiveLock(int descriptor) : descriptor_(descriptor) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, close_in_child);
  replace_held(0, descriptor + 1);
  struct flock range = last_byte();
  ::fcntl(descriptor, F_OFD_SETLK, &range);
}

LiveLock::~LiveLock() {
  replace_held(descriptor_ + 1, 0);
  ::close(descriptor_);
}

bool LiveLock::is_at(const std::filesystem::path& path) const {
  struct stat locked{};
  struct stat named{};
  return ::fstat(descriptor_, &locked) == 0 && ::stat(path.c_str(), &named) == 0 &&
         locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

bool is_live(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return false;
  }
  struct flock range = last_byte();
  const bool is_free = ::fcntl(descriptor, F_OFD_GETLK, &range) == 0 && range.l_type == F_UNLCK;
  ::close(descriptor);
  return !is_free;
}

}  // namespace stepscope::detail
