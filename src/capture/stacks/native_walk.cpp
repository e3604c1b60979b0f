#include "capture/stacks/native_walk.h"

namespace stepscope::detail {
namespace {

// NOLINTBEGIN(misc-no-recursion): a search tries walks, and only `kMostSearches` are nested.
class StackWalk {
 public:
  StackWalk(CheckedMemory& memory, std::vector<NativeFrame>& frames)
      : memory_(&memory), frames_(&frames) {}

  /// `searches` is 0 for the walk from the thread's own registers. Any other starts from a guess.
  bool walk(Registers own, int searches) {
    constexpr std::size_t kDeepest = 4096;
    Address address = searches == 0 ? own.pc : own.pc - 1;
    CodePoint point = code_at(address);
    while (frames_->size() < kDeepest && --steps_left_ > 0) {
      frames_->push_back({.module = point.module,
                          .address = address,
                          .function = point.unwind.function,
                          .sp = own.sp});
      const UnwindRule rule = point.unwind.rule;
      if (rule.cfa == UnwindRule::Cfa::root) {
        return true;
      }
      const Registers caller = rule.apply(own, [this](Address at) { return memory_->read(at); });
      const CodePoint next = code_at(caller.pc - 1);
      if (!next.ends_call) {
        // Unused locals still hold the return addresses of earlier calls.
        const Address past_locals = own.sp + point.local_bytes;
        return (rule.needs_bp() && searches < kMostSearches &&
                search(past_locals, point.unwind.function, true, searches + 1)) ||
               (searches < (rule.needs_bp() ? kMostSearches : 1) &&
                search(past_locals, 0, rule.needs_bp(), searches + 1));
      }
      own = caller;
      address = caller.pc - 1;
      point = next;
    }
    return false;
  }

 private:
  static constexpr int kMostSearches = 2;

  /// A stack keeps the return addresses of calls that ended long ago. So it looks first for one
  /// that follows a call to `callee`, unless that is 0. A function that `has_frame_pointer` has
  /// saved its caller's just below the return address.
  bool search(Address sp, Address callee, bool has_frame_pointer, int searches) {
    const Address farthest = callee != 0 ? Address{16} << 10U : Address{512} << 10U;
    const std::size_t depth = frames_->size();
    for (Address slot = sp & ~Address{7}; slot < sp + farthest && --steps_left_ > 0;
         slot += sizeof(Address)) {
      const Address pc = memory_->read(slot);
      if (pc == 0) {
        if (slot % 2048 == 0 && !is_mapped(slot)) {
          break;
        }
        continue;
      }
      const CodePoint point = code_at(pc - 1);
      if (!point.ends_call || (callee != 0 && point.callee != callee) ||
          point.unwind.rule.cfa == UnwindRule::Cfa::root) {
        continue;
      }
      const Address bp = has_frame_pointer ? memory_->read(slot - sizeof(Address)) : 0;
      if (walk({.pc = pc, .sp = slot + sizeof(Address), .bp = bp}, searches)) {
        return true;
      }
      frames_->resize(depth);
    }
    return false;
  }

  [[nodiscard]] bool is_mapped(Address address) const {
    char byte = 0;
    return memory_->copy(address, &byte, 1) == 1;
  }

  CheckedMemory* memory_;
  std::vector<NativeFrame>* frames_;
  int steps_left_ = 100'000;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool walk_native_stack(Registers registers, CheckedMemory& memory,
                       std::vector<NativeFrame>& frames) {
  return StackWalk(memory, frames).walk(registers, 0);
}

}  // namespace stepscope::detail
