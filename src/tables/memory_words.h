#pragma once

#include <stepscope/memory.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace stepscope::detail {

inline std::string spoken_kind(MemoryKind kind) {
  std::string name(name_of(kind));
  std::ranges::replace(name, '_', ' ');
  return name;
}

/// "parameters 312.47 MB, gradients 312.47 MB", without the kinds that have nothing.
inline std::string spoken_kinds(const MemoryByKind& bytes) {
  std::vector<std::string> parts;
  for (const MemoryKind kind : kMemoryKinds) {
    if (bytes[kind] > 0) {
      parts.push_back(spoken_kind(kind) + ' ' + format_bytes(bytes[kind]));
    }
  }
  return listed(parts);
}

/// For `MemoryAnalysis::covered_steps`.
inline std::string spoken_cover(std::int64_t covered_steps) {
  return covered_steps == 0
             ? "the start of the run"
             : "the run up to the end of its first " + counted(covered_steps, "step");
}

}  // namespace stepscope::detail
