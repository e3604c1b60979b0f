#pragma once

#include <cstdint>
#include <string>

#include "capture/stacks/checked_memory.h"

namespace stepscope::detail {

/// Where one release of CPython keeps what we read, as offsets in its structs. We use none of its
/// headers, so that one build reads every release.
struct PythonLayout {
  int minor;
  // PyThreadState
  Address thread_id;
  Address current_frame;  ///< In the thread's state or, in 3.11 and 3.12, in its C frame.
  // _PyCFrame, which lies on the native stack. 3.13 has none.
  Address c_frame;  ///< In the thread's state.
  Address previous_c_frame;
  // The frame
  Address previous;
  Address code;
  Address instruction;
  Address entry_mark;  ///< `is_entry` in 3.11, and `owner` after it.
  // PyCodeObject
  Address first_line;
  Address version;  ///< Which no other code object has. 0 before 3.12.
  Address file;
  Address name;
  Address line_table;
  Address bytecode;
  // Where the characters of a string start.
  Address ascii_data;
  Address unicode_data;

  // These are the same in every release.
  static constexpr Address kNextThread = 8;
  static constexpr Address kType = 8;
  static constexpr Address kSize = 16;
  static constexpr Address kHash = 24;
  static constexpr Address kStringState = 32;
  static constexpr Address kBytesData = 32;
};

/// The CPython in this process. None of these functions takes a lock.
struct PythonRuntime {
  PythonLayout layout;
  Address code_type;
  Address string_type;
  Address bytes_type;
  int (*is_initialized)();
  Address (*this_thread)();
  Address (*main_interpreter)();
  Address (*first_thread)(Address);

  /// The calling thread's `PyThreadState`, or 0.
  [[nodiscard]] Address own_state() const { return is_initialized() != 0 ? this_thread() : 0; }
};

/// Looks for CPython. If there is one whose frames cannot be read, the result says so.
std::string find_python();

/// Null unless `find_python` has found one that can be read. A signal handler may call it.
const PythonRuntime* python_runtime();

}  // namespace stepscope::detail
