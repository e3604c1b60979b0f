#include "base/live_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <optional>

#include "base/process_identity.h"

namespace stepscope::detail {
namespace {

// A reader's clock may differ from the file server's, and clients cache a file's time.
constexpr std::chrono::seconds kRenewalInterval(10);
constexpr std::chrono::seconds kLongestSilence(60);

/// What a locked file says of its writer.
struct WriterNote {
  enum class State : std::uint8_t { absent, holds_lock, has_no_lock, has_left };

  ProcessIdentity process{};
  State state = State::absent;
  std::array<char, 7> unused{};
};
static_assert(sizeof(WriterNote) == LiveLock::kWriterEnd - LiveLock::kWriterAt);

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

/// If this fails, as on a full disk, readers without locks go by the file's time.
void write_note(int descriptor, const WriterNote& note) {
  rlimit limit{};
  // Writing past the limit would raise SIGXFSZ.
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= LiveLock::kWriterEnd) {
    [[maybe_unused]] const ssize_t written =
        ::pwrite(descriptor, &note, sizeof(note), LiveLock::kWriterAt);
  }
}

bool has_live_writer(int descriptor) {
  using State = WriterNote::State;
  struct flock range = last_byte();
  const bool has_locks = ::fcntl(descriptor, F_OFD_GETLK, &range) == 0;
  if (has_locks && range.l_type != F_UNLCK) {
    return true;
  }
  WriterNote note;
  if (::pread(descriptor, &note, sizeof(note), LiveLock::kWriterAt) != sizeof(note)) {
    note = {};
  }
  // A free lock says nothing of a writer that could not take it.
  if (note.state == State::has_left || (has_locks && note.state != State::has_no_lock)) {
    return false;
  }
  if (const std::optional<bool> runs = is_running(note.process)) {
    return *runs;
  }
  struct stat file{};
  return ::fstat(descriptor, &file) == 0 && std::chrono::system_clock::from_time_t(file.st_mtime) >
                                                std::chrono::system_clock::now() - kLongestSilence;
}

}  // namespace

LiveLock::LiveLock(int descriptor)
    : descriptor_(descriptor), pid_(::getpid()), renewed_(std::chrono::steady_clock::now()) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, close_in_child);
  replace_held(0, descriptor + 1);
  struct flock range = last_byte();
  const bool is_locked = ::fcntl(descriptor, F_OFD_SETLK, &range) == 0;
  write_note(descriptor,
             {.process = this_process(),
              .state = is_locked ? WriterNote::State::holds_lock : WriterNote::State::has_no_lock});
}

LiveLock::~LiveLock() {
  // A forked child has closed the descriptor already, and the number may be another file's by now.
  if (::getpid() == pid_) {
    replace_held(descriptor_ + 1, 0);
    write_note(descriptor_, {.state = WriterNote::State::has_left});
    ::close(descriptor_);
  }
}

bool LiveLock::is_at(const std::filesystem::path& path) const {
  struct stat locked{};
  struct stat named{};
  return ::fstat(descriptor_, &locked) == 0 && ::stat(path.c_str(), &named) == 0 &&
         locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

void LiveLock::renew() const {
  if (const auto now = std::chrono::steady_clock::now(); now - renewed_ >= kRenewalInterval) {
    renewed_ = now;
    ::futimens(descriptor_, nullptr);
  }
}

bool is_live(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return false;
  }
  const bool is_alive = has_live_writer(descriptor);
  ::close(descriptor);
  return is_alive;
}

}  // namespace stepscope::detail
