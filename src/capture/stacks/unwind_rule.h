#pragma once

#include <cstdint>

#include "capture/stacks/checked_memory.h"

namespace stepscope::detail {

#ifdef __x86_64__
inline constexpr bool kCanUnwind = true;
#else
inline constexpr bool kCanUnwind = false;
#endif

struct Registers {
  Address pc = 0;
  Address sp = 0;
  Address bp = 0;  ///< 0 if unknown, as it is for a waiting thread.
};

/// How to get from one instruction to its function's caller. The CFA is the caller's stack pointer.
struct UnwindRule {
  enum class Cfa : std::uint8_t { unknown, root, from_sp, from_bp, at_bp };
  enum class Bp : std::uint8_t { unchanged, at_cfa, at_bp, lost };

  std::int32_t cfa_offset = 0;
  std::int16_t bp_offset = 0;
  Cfa cfa = Cfa::unknown;
  Bp bp = Bp::unchanged;

  [[nodiscard]] bool needs_bp() const { return cfa == Cfa::from_bp || cfa == Cfa::at_bp; }

  /// The caller's registers, with a `pc` of 0 if there are none. `read` gives 0 for a bad address.
  [[nodiscard]] Registers apply(const Registers& own, const auto& read) const {
    if (cfa == Cfa::unknown || cfa == Cfa::root || (needs_bp() && own.bp < own.sp)) {
      return {};
    }
    const auto offset = [](Address base, std::int64_t bytes) {
      return base + static_cast<Address>(bytes);
    };
    Address sp = offset(cfa == Cfa::from_sp ? own.sp : own.bp, cfa_offset);
    sp = cfa == Cfa::at_bp ? read(sp) : sp;
    if (sp <= own.sp) {
      return {};
    }
    Address frame_pointer = bp == Bp::unchanged ? own.bp : 0;
    if (bp == Bp::at_cfa || bp == Bp::at_bp) {
      // An epilogue has popped the register, though the table still says where it was.
      const Address saved = offset(bp == Bp::at_cfa ? sp : own.bp, bp_offset);
      frame_pointer = saved < own.sp ? own.bp : read(saved);
    }
    return {.pc = read(sp - sizeof(Address)), .sp = sp, .bp = frame_pointer};
  }
};

struct UnwindEntry {
  UnwindRule rule{};
  Address function = 0;  ///< Its start. 0 if the table has nothing for the address.
};

/// From a module's `.eh_frame_hdr`, which must stay mapped during the call.
UnwindEntry find_unwind_entry(Address table, Address address);

}  // namespace stepscope::detail
