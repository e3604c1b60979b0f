#pragma once

#include <cstdint>

#include "capture/stacks/python_layout.h"

namespace stepscope::detail {

inline constexpr std::size_t kDeepestPythonStack = 256;

/// Follows a thread's Python frames, innermost first. `on_frame` gets each one's code object and
/// the offset in its bytecode. After the frames that one native call of the interpreter runs,
/// `on_entry` gets an address in that call's part of the native stack.
[[gnu::always_inline]] inline void walk_python_stack(const PythonLayout& at, Address state,
                                                     auto& memory, const auto& on_frame,
                                                     const auto& on_entry) {
  constexpr std::uint8_t kOwnedByInterpreter = 3;
  constexpr Address kReferenceTags = 3;
  Address c_frame = at.c_frame != 0 ? memory.read(state + at.c_frame) : 0;
  const bool is_in_c_frame = at.minor == 11 || at.minor == 12;
  Address frame = memory.read((is_in_c_frame ? c_frame : state) + at.current_frame);
  for (std::size_t depth = 0; frame != 0 && depth < kDeepestPythonStack;
       ++depth, frame = memory.read(frame + at.previous)) {
    const auto mark = memory.template read<std::uint8_t>(frame + at.entry_mark);
    if (at.minor >= 12 && mark >= kOwnedByInterpreter) {
      on_entry(frame);
      continue;
    }
    const Address code = memory.read(frame + at.code) & ~kReferenceTags;
    on_frame(
        code,
        at.minor == 10
            ? 2 * std::int64_t{memory.template read<std::int32_t>(frame + at.instruction)}
            : static_cast<std::int64_t>(memory.read(frame + at.instruction) - code - at.bytecode));
    if (c_frame != 0 && (at.minor == 10 || (at.minor == 11 && mark != 0))) {
      on_entry(c_frame);
      c_frame = memory.read(c_frame + at.previous_c_frame);
    }
  }
}

}  // namespace stepscope::detail
