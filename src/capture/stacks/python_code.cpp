#include "capture/stacks/python_code.h"

#include <string_view>

#include "capture/stacks/generated_lines.h"

namespace stepscope::detail {
namespace {

/// Pairs of a length in bytes and a change of line. -128 marks bytecode that has no line.
std::int64_t line_in_old_table(std::string_view table, std::int64_t line, std::int64_t offset) {
  for (; table.size() >= 2 && offset >= 0; table.remove_prefix(2)) {
    const auto change = static_cast<std::int8_t>(table[1]);
    line += change == INT8_MIN ? 0 : change;
    offset -= static_cast<std::uint8_t>(table[0]);
  }
  return line;
}

/// Six bits a byte, the lowest first, and the sign in the lowest of all.
std::int64_t signed_varint(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < std::min<std::size_t>(bytes.size(), 5); ++index) {
    const auto byte = static_cast<std::uint8_t>(bytes[index]);
    value |= std::uint64_t{byte & 63U} << (6 * index);
    if ((byte & 64U) == 0) {
      break;
    }
  }
  return static_cast<std::int64_t>(value >> 1U) * ((value & 1U) != 0 ? -1 : 1);
}

/// Only an entry's first byte has its top bit set. That byte has the entry's form, and how many
/// instructions of two bytes it covers.
std::int64_t line_in_table(std::string_view table, std::int64_t line, std::int64_t offset) {
  for (std::size_t index = 0; index < table.size() && offset >= 0; ++index) {
    const auto byte = static_cast<std::uint8_t>(table[index]);
    if ((byte & 128U) != 0) {
      const unsigned form = (byte >> 3U) & 15U;
      if (form == 13 || form == 14) {
        line += signed_varint(table.substr(index + 1));
      } else if (form == 11 || form == 12) {
        line += form - 10;
      }
      offset -= 2 * std::int64_t{(byte & 7U) + 1};
    }
  }
  return line;
}

Phase phase_of_python_file(const std::string& file) {
  if (file.find("/torch/utils/data/") != std::string::npos) {
    return Phase::data;
  }
  return file.find("/torch/optim/") != std::string::npos ? Phase::optimizer : Phase::none;
}

}  // namespace

std::int64_t PythonCode::line_at(std::int64_t offset) const {
  const auto find_line = has_old_table ? line_in_old_table : line_in_table;
  return std::max<std::int64_t>(find_line(line_table, first_line, offset), 1);
}

FrameNames PythonCode::names_at(std::int64_t offset) const {
  if (first_line <= 0) {
    return {};  // One of the interpreter's own trampolines.
  }
  return {.frames = with_traced_frames(
              {.location = {.file = file, .line = line_at(offset), .function = name},
               .origin = origin_of_python_file(file)}),
          .phase = phase_of_python_file(file),
          .starts_process = name == "_bootstrap" && file.ends_with("/multiprocessing/process.py")};
}

}  // namespace stepscope::detail
