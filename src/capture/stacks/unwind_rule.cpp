#include "capture/stacks/unwind_rule.h"

#ifdef __x86_64__
#include <torch/csrc/profiler/unwind/eh_frame_hdr.h>
#include <torch/csrc/profiler/unwind/fde.h>

#include <exception>
#include <utility>
#endif

namespace stepscope::detail {

#ifdef __x86_64__

namespace {

namespace unwind = torch::unwind;

UnwindRule rule_from(const unwind::TableState& state) {
  using Cfa = UnwindRule::Cfa;
  using Bp = UnwindRule::Bp;
  const unwind::Action& cfa = state.cfa;
  const unwind::Action& bp = state.registers[unwind::D_RBP];
  const unwind::Action& pc = state.registers[unwind::D_RIP];
  if (pc.kind == unwind::A_UNDEFINED) {
    return {.cfa = Cfa::root};
  }
  if (pc.kind != unwind::A_LOAD_CFA_OFFSET || pc.data != -8 ||
      !std::in_range<std::int32_t>(cfa.data)) {
    return {};
  }
  UnwindRule rule{.cfa_offset = static_cast<std::int32_t>(cfa.data),
                  .bp_offset = static_cast<std::int16_t>(bp.data),
                  .bp = bp.kind == unwind::A_UNDEFINED ? Bp::unchanged : Bp::lost};
  if (cfa.reg == unwind::D_RBP) {
    rule.cfa = cfa.kind == unwind::A_REG_PLUS_DATA ? Cfa::from_bp : Cfa::at_bp;
  } else if (cfa.reg == unwind::D_RSP && cfa.kind == unwind::A_REG_PLUS_DATA) {
    rule.cfa = Cfa::from_sp;
  }
  if (bp.kind == unwind::A_LOAD_CFA_OFFSET && rule.bp_offset == bp.data) {
    rule.bp = Bp::at_cfa;
  } else if (bp.kind == unwind::A_REG_PLUS_DATA_DEREF && bp.reg == unwind::D_RBP) {
    rule.bp = Bp::at_bp;
  }
  return rule;
}

}  // namespace

// LibTorch's headers parse the tables. Its unwinder is not used, since it trusts every rule. Nor is
// libunwind, which would replace the program's own `backtrace`.
UnwindEntry find_unwind_entry(Address table, Address address) {
  try {
    unwind::FDE entry(unwind::EHFrameHdr(pointer_to(table)).entryForAddr(address), "", 0);
    if (address < entry.low_pc_ || address >= entry.high_pc_) {
      return {};
    }
    return {.rule = rule_from(entry.readUpTo(address)), .function = entry.low_pc_};
  } catch (const std::exception&) {
    return {};  // It does not know every kind of rule. The walk then searches the stack.
  }
}

#else

UnwindEntry find_unwind_entry(Address /*table*/, Address /*address*/) {
  return {};
}

#endif

}  // namespace stepscope::detail
