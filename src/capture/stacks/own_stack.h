#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "capture/stacks/unwind_rule.h"
#include "model/frame.h"

namespace stepscope::detail {

/// Tells a thread where it is, quickly enough to ask before each operator. It gives Python's frames
/// if the thread has any, and native ones otherwise. Make it on that thread.
class OwnStack {
 public:
  OwnStack();

  /// Equal whenever the thread is at the same place.
  std::uint64_t hash();
  /// For the place of the last `hash`, which the thread must not have left.
  [[nodiscard]] std::shared_ptr<const LazyCallSite> site() const;

 private:
  struct KnownRule {
    Address pc = 0;
    UnwindRule rule{};
  };

  std::uint64_t hash_native_stack();
  [[gnu::noinline]] static UnwindRule find_rule(Address pc);

  Address stack_begin_ = 0;
  Address stack_end_ = 0;
  std::uint32_t generation_ = 0;
  std::size_t depth_ = 0;  ///< 0 if it was a Python stack.
  std::array<Address, 128> return_addresses_{};
  std::array<std::array<KnownRule, 2>, 1024> rules_{};  ///< The later of each pair comes first.
};

/// Where the calling thread is. It is too slow to call for each operator.
std::shared_ptr<const LazyCallSite> own_call_site();
/// For return addresses of this process, the innermost first.
std::shared_ptr<const LazyCallSite> site_of_calls(std::span<const Address> return_addresses);

}  // namespace stepscope::detail
