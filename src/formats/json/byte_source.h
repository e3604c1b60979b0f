#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace stepscope::detail {

/// Shared by the threads that read, and the one that reports on them.
struct ReadProgress {
  std::atomic<std::uint64_t> bytes{0};
  std::atomic<bool> cancelled{false};
};

class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  /// Fills the start of `room`, and returns how much. Only the end gives 0.
  std::size_t read(std::span<char> room);
  /// The next `size` bytes, or as many as there are. They are still to be read.
  std::string_view peek(std::size_t size);
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

  /// Why the bytes ended early or may be wrong; empty if all is well.
  [[nodiscard]] virtual std::string damage() const { return {}; }

 private:
  virtual std::size_t produce(std::span<char> room) = 0;

  std::string peeked_;
  std::uint64_t bytes_read_ = 0;
};

using ByteSourcePtr = std::unique_ptr<ByteSource>;

/// Failures throw `std::system_error`, whose message does not name the file.
ByteSourcePtr open_file(const std::filesystem::path& path, ReadProgress& progress);
ByteSourcePtr open_memory(std::string_view bytes);

}  // namespace stepscope::detail
