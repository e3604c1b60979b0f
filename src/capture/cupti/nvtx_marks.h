#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "capture/cupti/nvtx.h"
#include "model/key.h"

namespace stepscope::detail {

/// A loop's steps and spans as NVTX ranges, whether or not their operators are recorded.
class NvtxMarks {
 public:
  /// Does nothing if a step is open.
  void begin_step(std::int64_t step) {
    if (!step_) {
      step_ = start_nvtx_range(step_name(step).c_str());
    }
  }

  void end_step() {
    if (const std::optional<std::uint64_t> step = std::exchange(step_, std::nullopt)) {
      end_nvtx_range(*step);
    }
  }

  void begin_span(std::string_view name) {
    Span& span = spans_.emplace_back(Span{.name = std::string(name)});
    span.range = start_nvtx_range(span.name.c_str());
  }

  void end_span(std::string_view name) {
    if (const auto span = std::ranges::find(spans_.rbegin(), spans_.rend(), name, &Span::name);
        span != spans_.rend()) {
      end_nvtx_range(span->range);
      spans_.erase(std::next(span).base());
    }
  }

  void end_all() {
    for (; !spans_.empty(); spans_.pop_back()) {
      end_nvtx_range(spans_.back().range);
    }
    end_step();
  }

 private:
  struct Span {
    std::string name;
    std::uint64_t range = 0;
  };

  std::optional<std::uint64_t> step_;
  std::vector<Span> spans_;
};

}  // namespace stepscope::detail
