#include "capture/samples/child_mailbox.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace stepscope::detail {

/// All zeros is its first state.
struct ChildMailbox::Shared {
  static constexpr std::size_t kLetters = 16;
  static constexpr std::size_t kFree = 0;
  static constexpr std::size_t kBeingWritten = SIZE_MAX;

  std::atomic<Moment> moment;
  std::atomic<bool> is_closed;
  std::atomic<std::int64_t> lost_letters;
  std::array<std::atomic<std::size_t>, kLetters> sizes;
  std::array<std::array<char, kLetterBytes>, kLetters> letters;
};

namespace {

/// Past the process's limit, growing a file raises a signal.
bool has_room_for_file(std::size_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
}

/// Closes `file`, which is -1 for memory that has none.
std::shared_ptr<ChildMailbox> map_mailbox(int file) {
  void* memory = ::mmap(nullptr, sizeof(ChildMailbox::Shared), PROT_READ | PROT_WRITE,
                        MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  const int error = errno;
  if (file >= 0) {
    ::close(file);
  }
  if (memory == MAP_FAILED) {
    throw std::system_error(error, std::generic_category(), "no memory for children's samples");
  }
  return std::make_shared<ChildMailbox>(static_cast<ChildMailbox::Shared*>(memory));
}

}  // namespace

std::shared_ptr<ChildMailbox> ChildMailbox::create(const std::filesystem::path& file) {
  int descriptor = -1;
  if (!file.empty()) {
    ::unlink(file.c_str());
    descriptor = ::open(file.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  }
  // Writing to a page for which the disk has no room would end the process.
  if (descriptor >= 0 && (!has_room_for_file(sizeof(Shared)) ||
                          ::posix_fallocate(descriptor, 0, sizeof(Shared)) != 0)) {
    ::close(std::exchange(descriptor, -1));
    ::unlink(file.c_str());
  }
  return map_mailbox(descriptor);
}

std::shared_ptr<ChildMailbox> ChildMailbox::open(const std::filesystem::path& file) {
  std::error_code missing;
  const int descriptor = std::filesystem::file_size(file, missing) == sizeof(Shared)
                             ? ::open(file.c_str(), O_RDWR | O_CLOEXEC)
                             : -1;
  return descriptor >= 0 ? map_mailbox(descriptor) : nullptr;
}

ChildMailbox::~ChildMailbox() {
  ::munmap(shared_, sizeof(Shared));
}

void ChildMailbox::publish(Moment moment) {
  shared_->moment.store(moment, std::memory_order_relaxed);
}

void ChildMailbox::receive(const std::function<void(std::string_view)>& read) {
  for (std::size_t index = 0; index < Shared::kLetters; ++index) {
    if (const std::size_t size = shared_->sizes[index];
        size != Shared::kFree && size <= kLetterBytes) {
      read({shared_->letters[index].data(), size});
      shared_->sizes[index] = Shared::kFree;
    }
  }
}

void ChildMailbox::close() {
  shared_->is_closed = true;
}

std::int64_t ChildMailbox::lost_letters() const {
  return shared_->lost_letters;
}

std::optional<Moment> ChildMailbox::moment() const {
  Moment moment = shared_->moment;
  moment.phase = 0;  // The parent's labels mean nothing here.
  return shared_->is_closed ? std::nullopt : std::optional(moment);
}

bool ChildMailbox::send(std::string_view letter, bool is_last) {
  const std::size_t usable = is_last ? Shared::kLetters : Shared::kLetters / 2;
  for (std::size_t index = 0; index < usable && letter.size() <= kLetterBytes; ++index) {
    if (std::size_t size = Shared::kFree;
        shared_->sizes[index].compare_exchange_strong(size, Shared::kBeingWritten)) {
      std::ranges::copy(letter, shared_->letters[index].begin());
      shared_->sizes[index] = letter.size();
      return true;
    }
  }
  shared_->lost_letters += is_last ? 1 : 0;
  return false;
}

}  // namespace stepscope::detail
