#pragma once

#include <stepscope/export.h>

#include <chrono>
#include <cstdint>

namespace stepscope::detail {

/// Monotonic nanoseconds. Reads the processor's counter, at a third of the system call's price,
/// where the kernel trusts that counter itself.
class STEPSCOPE_API Clock {
 public:
  /// The first call measures the counter's rate, which takes up to 2 ms.
  static Clock calibrated();

  [[nodiscard]] std::int64_t now() const {
#ifdef __x86_64__
    if (nanoseconds_per_tick_ != 0) [[likely]] {
      return static_cast<std::int64_t>(
          (__uint128_t{__builtin_ia32_rdtsc()} * nanoseconds_per_tick_) >> kFractionBits);
    }
#endif
    return steady_now();
  }

  static std::int64_t steady_now() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  static std::int64_t unix_now() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }

 private:
  static constexpr unsigned kFractionBits = 40;

  std::uint64_t nanoseconds_per_tick_ = 0;  ///< Fixed point; 0 for the steady clock.
};

}  // namespace stepscope::detail
