#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "capture/stacks/unwind_rule.h"

namespace stepscope::detail {

/// The program, or a shared library that is or was loaded. It is never destroyed.
struct Module {
  std::string path{};
  bool is_program = false;
  Address bias = 0;  ///< From the file's addresses to ours.
  // Of its code.
  Address begin = 0;
  Address end = 0;
  Address unwind_table = 0;
  /// Its first bytes, with its build id, to tell whether the file is still the one that was loaded.
  std::string head{};

  auto operator<=>(const Module&) const = default;
};

/// What is known of one address in native code.
struct CodePoint {
  const Module* module = nullptr;  ///< Null for generated code, and for what is no code.
  UnwindEntry unwind{};
  bool ends_call = false;  ///< It is the last byte of a call, as it is before a return address.
  Address callee = 0;      ///< Of that call, if the instruction says.
  /// If its rule needs the frame pointer: its function's locals take at least this much stack.
  std::uint32_t local_bytes = 0;
};

// Hold `code_mutex` for these two.

/// Notices the libraries that were loaded or unloaded since the last call.
void refresh_loaded_code();
CodePoint code_at(Address address);

/// Changes when a library is found to be gone, which makes what was known of addresses stale.
extern std::atomic<std::uint32_t> code_generation;

}  // namespace stepscope::detail
