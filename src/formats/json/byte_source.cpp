#include "formats/json/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "formats/json/refusal.h"

namespace stepscope::detail {
namespace {

void check_size(std::uint64_t bytes) {
  if (bytes > kLargestFile) {
    throw Refusal("it is larger than the limit of " + std::to_string(kLargestFile / kMiB / 1024) +
                  " GiB");
  }
}

class FileSource final : public ByteSource {
 public:
  FileSource(const std::filesystem::path& path, ReadProgress& progress)
      : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), progress_(&progress) {
    if (descriptor_ < 0) {
      throw std::system_error(errno, std::generic_category());
    }
  }
  ~FileSource() override { ::close(descriptor_); }

  [[nodiscard]] std::uint64_t size() const {
    struct stat status{};
    return ::fstat(descriptor_, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
  }

 private:
  std::size_t produce(std::span<char> room) override {
    while (!progress_->cancelled) {
      const ssize_t count = ::read(descriptor_, room.data(), room.size());
      if (count >= 0) {
        progress_->bytes += static_cast<std::uint64_t>(count);
        return static_cast<std::size_t>(count);
      }
      if (errno != EINTR) {
        throw std::system_error(errno, std::generic_category());
      }
    }
    throw Refusal("reading was cancelled");
  }

  int descriptor_;
  ReadProgress* progress_;
};

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}

 private:
  std::size_t produce(std::span<char> room) override {
    const std::size_t count = bytes_.copy(room.data(), room.size());
    bytes_.remove_prefix(count);
    return count;
  }

  std::string_view bytes_;
};

}  // namespace

std::size_t ByteSource::read(std::span<char> room) {
  const std::size_t count =
      peeked_.empty() ? produce(room) : peeked_.copy(room.data(), room.size());
  peeked_.erase(0, count);
  bytes_read_ += count;
  check_size(bytes_read_);
  return count;
}

std::string_view ByteSource::peek(std::size_t size) {
  for (std::size_t count = 1; count > 0 && peeked_.size() < size;) {
    std::string more(size, '\0');
    count = produce(more);
    peeked_.append(more, 0, count);
  }
  return std::string_view(peeked_).substr(0, size);
}

ByteSourcePtr open_file(const std::filesystem::path& path, ReadProgress& progress) {
  auto file = std::make_unique<FileSource>(path, progress);
  check_size(file->size());
  return file;
}

ByteSourcePtr open_memory(std::string_view bytes) {
  return std::make_unique<MemorySource>(bytes);
}

}  // namespace stepscope::detail
