#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "capture/stacks/python_code.h"
#include "capture/stacks/python_walk.h"

namespace stepscope::detail {

struct PythonFrame {
  std::shared_ptr<const PythonCode> code{};
  std::int64_t offset = 0;
  Address native_position = 0;  ///< In the native frame of the interpreter that runs it.
};

/// A thread's Python frames, taken without Python's lock. It is large, and left uninitialised.
class PythonStackCopy {
 public:
  /// The thread must be stopped, or be the caller. A signal handler may call it.
  void take(Address thread_state, CheckedMemory& memory);

  /// Innermost first. Hold `code_mutex`.
  [[nodiscard]] std::vector<PythonFrame> frames() const;

 private:
  static constexpr std::size_t kCodeBytes = 144;

  struct Text {
    std::uint32_t start;
    std::uint32_t length;
    std::uint32_t width;  ///< Of a character.
  };
  struct Entry {
    std::int64_t offset;
    Address native_position;
    std::uint64_t fingerprint;  ///< 0 if it has no code object that can be read.
    bool has_texts;
    std::int32_t first_line;
    Text name, file, line_table;
  };

  void read_objects(CheckedMemory& memory, void* to, std::size_t bytes_each);
  void identify(const PythonRuntime& python, CheckedMemory& memory);
  bool copy_text(const PythonRuntime& python, CheckedMemory& memory, Address object, Text& text);
  template <class Value = Address>
  [[nodiscard]] Value field(std::size_t index, Address offset) const;
  [[nodiscard]] std::string decoded(Text text) const;

  std::size_t count_;
  std::size_t text_bytes_;
  std::array<Entry, kDeepestPythonStack> entries_;
  std::array<iovec, kDeepestPythonStack> objects_;
  std::array<std::uint64_t, kDeepestPythonStack> words_;
  std::array<std::uint64_t, kDeepestPythonStack> versions_;
  std::array<std::array<char, kCodeBytes>, kDeepestPythonStack> codes_;
  std::array<char, std::size_t{64} << 10U> texts_;
};

/// The `PyThreadState` of each of Python's threads, by the system's id.
std::map<pid_t, Address> find_python_threads(CheckedMemory& memory);

/// A hash of the calling thread's Python frames and where each is. 0 if it has none.
std::uint64_t hash_own_python_stack();

}  // namespace stepscope::detail
