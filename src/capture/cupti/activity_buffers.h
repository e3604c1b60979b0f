#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace stepscope::detail {

/// The memory that CUPTI writes its records to. Any thread may call it.
class ActivityBuffers {
 public:
  /// Small, since a buffer with unfinished work comes back only once it is full.
  static constexpr std::size_t kBytesEach = std::size_t{64} << 10U;
  static constexpr std::size_t kMost = 1024;

  struct Filled {
    std::vector<std::span<std::uint8_t>> buffers{};
    /// No buffer that is still out has a record from before this.
    std::int64_t complete_until_ns = 0;
  };

  /// With `kMost` in use and `may_refuse`, it is null. CUPTI then drops records, and counts them.
  std::uint8_t* lend(std::int64_t now_ns, bool may_refuse) noexcept;
  /// Memory that is not ours is ignored.
  void take_back(const std::uint8_t* memory, std::size_t valid_bytes) noexcept;

  /// After a flush that began at `flush_ns`. Each must be given to `reuse`.
  Filled take_filled(std::int64_t flush_ns);
  void reuse(const std::uint8_t* memory);
  /// While nobody reads them, filled buffers are emptied and spare ones are freed.
  void set_read(bool is_read);
  [[nodiscard]] std::size_t in_use() const;
  /// Whether CUPTI has a buffer with records, which it took before `time_ns`.
  [[nodiscard]] bool awaits_records(std::int64_t time_ns) const;

 private:
  enum class State : std::uint8_t { free, lent, filled, being_read };
  /// Records must be aligned to 8 bytes.
  using Memory = std::array<std::uint64_t, kBytesEach / sizeof(std::uint64_t)>;

  struct Buffer {
    std::unique_ptr<Memory> memory{};
    State state = State::free;
    std::int64_t since_ns = 0;
    std::size_t valid_bytes = 0;

    [[nodiscard]] std::uint8_t* bytes() const {
      return reinterpret_cast<std::uint8_t*>(memory.get());
    }
    /// A record begins with its kind, which is never 0.
    [[nodiscard]] bool is_empty() const {
      return std::atomic_ref(memory->front()).load(std::memory_order_relaxed) == 0;
    }
  };

  mutable std::mutex mutex_;
  std::vector<Buffer> buffers_;
  bool is_read_ = true;
};

}  // namespace stepscope::detail
