#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/frame.h"

// Compiled code has none of the frames of the code that it was made from. This table puts them back
// when a stack is named, so it costs the running program nothing.

namespace stepscope::detail {

/// What one line of the Python that Inductor generated stands for.
struct GeneratedLine {
  std::vector<Frame> traced{};  ///< The stack that the compiler traced it from, outermost first.
  std::string kernel{};         ///< The fused kernel that it calls, if any.
};

/// Past 20,000 lines, the oldest are forgotten.
void add_generated_line(const std::string& file, std::int64_t line, GeneratedLine meaning);

/// `frame` alone or, for a known line, between its traced frames and its kernel. Outermost first.
std::vector<Frame> with_traced_frames(Frame frame);

}  // namespace stepscope::detail
