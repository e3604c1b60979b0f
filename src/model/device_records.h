#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"

// What CUPTI or LibTorch's profiler reports of a device, on the host events' clock. Names belong to
// the source. Correlation ids rise with time.

namespace stepscope::detail {

/// A host call to CUDA, HIP or their like.
struct RuntimeCall {
  std::string_view name{};
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t thread = 0;
  std::int64_t correlation = 0;
  /// The external correlation id: when the operator that made the call began. 0 for none.
  std::int64_t operator_start_ns = 0;
  bool has_failed = false;  ///< If the source knows that.
};

/// A kernel, a copy or a fill.
struct LaunchedWork {
  RangeKind kind = RangeKind::kernel;
  std::string_view name{};
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  StreamId stream{};
  std::int64_t correlation = 0;
  std::int64_t bytes = -1;
};

struct DeviceRecords {
  static constexpr std::int64_t kAllComplete = INT64_MAX;

  std::vector<RuntimeCall> calls{};
  std::vector<LaunchedWork> work{};
  std::vector<AllocationRecord> allocations{};
  /// The correlation ids of work with no true times: a loss only to the step that launched it.
  std::vector<std::int64_t> untimed_work{};
  /// Lost with no word of which step they belong to.
  std::int64_t dropped = 0;
  /// Every call before this has now been reported, with the work that it launched.
  std::int64_t complete_until_ns = 0;

  [[nodiscard]] std::size_t size() const {
    return calls.size() + work.size() + allocations.size() + untimed_work.size();
  }
};

/// Lets a container of strings be searched with a view.
struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>()(text);
  }
};

}  // namespace stepscope::detail
