#include "capture/stacks/own_stack.h"

#include <pthread.h>

#include <mutex>

#include "capture/stacks/stack_locks.h"
#include "capture/stacks/stack_namer.h"

namespace stepscope::detail {
namespace {

class RawCallSite final : public LazyCallSite {
 public:
  explicit RawCallSite(RawStack stack) : stack_(std::move(stack)) {}

  [[nodiscard]] const CallSite& get() const override {
    std::call_once(is_named_, [this] { site_ = can_use_stacks() ? named() : CallSite(); });
    return site_;
  }

 private:
  [[nodiscard]] CallSite named() const {
    StackNamer namer;
    std::vector<Frame> frames;
    for (const Frame* frame : namer.name(stack_).frames) {
      const bool is_fused_kernel = frame->origin == Origin::op && stack_.native.empty();
      if (frame->origin != Origin::profiler && !is_fused_kernel) {
        frames.push_back(*frame);
      }
    }
    // Between the user's line and our callback there is only LibTorch's dispatch.
    while (!stack_.native.empty() && !frames.empty() && frames.back().origin != Origin::user &&
           frames.back().origin != Origin::library) {
      frames.pop_back();
    }
    return CallSite::of(frames);
  }

  RawStack stack_;
  mutable std::once_flag is_named_;
  mutable CallSite site_;
};

[[gnu::always_inline]] inline Registers own_registers() {
  Registers own;
#ifdef __x86_64__
  // The frame pointer comes first, since an output may be given its register.
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
               : "=r"(own.pc), "=r"(own.sp), "=r"(own.bp));
#endif
  return own;
}

}  // namespace

OwnStack::OwnStack() {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
    void* begin = nullptr;
    std::size_t size = 0;
    ::pthread_attr_getstack(&attributes, &begin, &size);
    ::pthread_attr_destroy(&attributes);
    stack_begin_ = reinterpret_cast<Address>(begin);
    stack_end_ = stack_begin_ + size;
  }
}

std::uint64_t OwnStack::hash() {
  depth_ = 0;
  const std::uint64_t python = hash_own_python_stack();
  return python != 0 ? python : hash_native_stack();
}

std::shared_ptr<const LazyCallSite> own_call_site() {
  const auto stack = std::make_unique<OwnStack>();
  stack->hash();
  return stack->site();
}

std::shared_ptr<const LazyCallSite> site_of_calls(std::span<const Address> return_addresses) {
  RawStack stack;
  if (can_use_stacks()) {
    const std::scoped_lock lock(code_mutex());
    refresh_loaded_code();
    for (const Address pc : return_addresses) {
      stack.native.push_back({.module = code_at(pc - 1).module, .address = pc - 1});
    }
  }
  return std::make_shared<RawCallSite>(std::move(stack));
}

std::shared_ptr<const LazyCallSite> OwnStack::site() const {
  if (depth_ > 0 || !can_use_stacks()) {
    return site_of_calls(std::span(return_addresses_).first(depth_));
  }
  RawStack stack;
  const std::scoped_lock lock(code_mutex());
  if (const PythonRuntime* python = python_runtime()) {
    const auto copy = std::make_unique_for_overwrite<PythonStackCopy>();
    CheckedMemory memory = CheckedMemory::of_caller();
    copy->take(python->own_state(), memory);
    stack.python = copy->frames();
  }
  return std::make_shared<RawCallSite>(std::move(stack));
}

/// Rules are exact at a call, as exceptions rely on. Reads still stay within the thread's stack.
[[gnu::noinline]] std::uint64_t OwnStack::hash_native_stack() {
  if (const std::uint32_t generation = code_generation.load(std::memory_order_relaxed);
      std::exchange(generation_, generation) != generation) [[unlikely]] {
    rules_ = {};
  }
  Registers own = own_registers();
  const Address lowest = own.sp;
  const Address span = own.sp >= stack_begin_ && own.sp < stack_end_ ? stack_end_ - own.sp - 7 : 0;
  const auto read = [&](Address at) { return at - lowest < span ? OwnMemory::read(at) : 0; };
  std::uint64_t hash = generation_;
  std::size_t depth = 0;
  for (; own.pc != 0 && depth < return_addresses_.size(); ++depth) {
    return_addresses_[depth] = own.pc;
    hash = mix_hash(hash, own.pc);
    auto& pair = rules_[own.pc % rules_.size()];
    if (pair[0].pc != own.pc && pair[1].pc != own.pc) [[unlikely]] {
      pair = {KnownRule{.pc = own.pc, .rule = find_rule(own.pc)}, pair[0]};
    }
    own = (pair[0].pc == own.pc ? pair[0] : pair[1]).rule.apply(own, read);
  }
  depth_ = depth;
  return hash;
}

UnwindRule OwnStack::find_rule(Address pc) {
  if (!can_use_stacks()) {
    return {};
  }
  const std::scoped_lock lock(code_mutex());
  refresh_loaded_code();
  return code_at(pc - 1).unwind.rule;
}

}  // namespace stepscope::detail
