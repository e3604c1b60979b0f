#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace stepscope::detail {

using Address = std::uintptr_t;

inline void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Reads this process's memory through the kernel, so that a wrong address gives an error and no
/// crash. It may be used in a signal handler.
class CheckedMemory {
 public:
  static CheckedMemory of_caller() {
    CheckedMemory memory;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    memory.reset(static_cast<pid_t>(::syscall(SYS_gettid)));
    return memory;
  }

  /// Forgets what it has read. `thread` is the calling thread's id.
  void reset(pid_t thread) {
    thread_ = thread;
    block_starts_.fill(kNoBlock);
    stack_ = {};
  }

  /// For another thread to go on with, since the first may have ended.
  void read_as(pid_t thread) { thread_ = thread; }

  /// From now on, the memory at `start` is taken from this copy of it.
  void use_copy(Address start, std::span<const std::byte> copy) {
    stack_start_ = start;
    stack_ = copy;
  }

  /// Returns how many bytes could be read before the first that could not.
  std::size_t copy(std::span<const iovec> from, void* to, std::size_t size) const {
    const iovec local{.iov_base = to, .iov_len = size};
    return static_cast<std::size_t>(std::max(
        ::syscall(SYS_process_vm_readv, long{thread_}, &local, 1L, from.data(), from.size(), 0L),
        0L));
  }
  std::size_t copy(Address from, void* to, std::size_t size) const {
    const iovec remote{.iov_base = pointer_to(from), .iov_len = size};
    return copy({&remote, 1}, to, size);
  }

  /// 0 if it cannot be read. Its neighbours are kept, since a system call costs a microsecond.
  template <class Value = Address>
  Value read(Address address) {
    Value value{};
    if (address % sizeof(Value) != 0) {
      return value;
    }
    if (address - stack_start_ < stack_.size() &&
        address - stack_start_ + sizeof(Value) <= stack_.size()) {
      std::memcpy(&value, &stack_[address - stack_start_], sizeof(Value));
      return value;
    }
    const Address start = address - (address % kBlockBytes);
    const std::size_t slot = (address / kBlockBytes) % kBlocks;
    if (block_starts_[slot] != start) {
      const bool is_read = copy(start, blocks_[slot].data(), kBlockBytes) == kBlockBytes;
      block_starts_[slot] = is_read ? start : kNoBlock;
    }
    if (block_starts_[slot] == start) {
      std::memcpy(&value, &blocks_[slot][address - start], sizeof(Value));
    }
    return value;
  }

 private:
  static constexpr std::size_t kBlockBytes = 2048;
  static constexpr std::size_t kBlocks = 4;
  static constexpr Address kNoBlock = 1;

  pid_t thread_;
  Address stack_start_;
  std::span<const std::byte> stack_;
  std::array<Address, kBlocks> block_starts_;
  std::array<std::array<std::byte, kBlockBytes>, kBlocks> blocks_;
};

/// The same reads with no check, for a thread's own frames at a call, where they are whole.
struct OwnMemory {
  template <class Value = Address>
  static Value read(Address address) {
    Value value;
    std::memcpy(&value, pointer_to(address), sizeof(Value));
    return value;
  }
};

constexpr std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t word) {
  const __uint128_t product = __uint128_t{hash ^ word} * 0x9E3779B97F4A7C15U;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

}  // namespace stepscope::detail
