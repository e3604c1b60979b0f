#include "formats/trace/categories.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/device_tasks.h"

namespace stepscope::detail {
namespace {

using CategoryKind = std::pair<std::string_view, RangeKind>;

/// MTIA files kernels, transfers and waits under this one category.
constexpr std::string_view kMtiaTasks = "mtia_ccp_events";

constexpr auto kKindsByCategory = std::to_array<CategoryKind>({
    {"", RangeKind::op},
    {"cpu_op", RangeKind::op},
    {"operator", RangeKind::op},
    {"user_annotation", RangeKind::user},
    {"python_function", RangeKind::frame},
    {"python", RangeKind::frame},
    {"runtime", RangeKind::runtime},
    {"hpu_op", RangeKind::runtime},  // Gaudi's calls on the host. Its kernels are "kernel".
    {"kernel", RangeKind::kernel},
    {kMtiaTasks, RangeKind::kernel},
    {"memcpy", RangeKind::copy},
    {"memset", RangeKind::fill},
});

/// Each vendor puts its own word before these, as in "xpu_runtime" and "gcu_memcpy".
constexpr auto kKindsByEnding = std::to_array<CategoryKind>({
    {"_runtime", RangeKind::runtime},
    {"_driver", RangeKind::runtime},
    {"_memcpy", RangeKind::copy},
    {"_memset", RangeKind::fill},
    {"_user_annotation", RangeKind::device_range},
});

}  // namespace

std::optional<RangeKind> kind_of_category(std::string_view category) {
  for (const auto& [name, kind] : kKindsByCategory) {
    if (category == name) {
      return kind;
    }
  }
  for (const auto& [ending, kind] : kKindsByEnding) {
    if (category.ends_with(ending)) {
      return kind;
    }
  }
  return std::nullopt;
}

std::optional<RangeKind> kind_among_kernels(std::string_view category, std::string_view name) {
  return category == kMtiaTasks ? kind_of_task(name) : kind_of_kernel(name);
}

bool is_ignored_category(std::string_view category) {
  constexpr auto kIgnored = std::to_array<std::string_view>(
      {"trace", "net", "overhead", "cuda_event", "external_correlation", "xpu_sync"});
  return std::ranges::find(kIgnored, category) != kIgnored.end();
}

bool is_counter_category(std::string_view category) {
  return category.ends_with("_profiler_range") || category.ends_with("_counters") ||
         category == "gpu_pm_counter" || category == "xpu_scope_profiler" ||
         category == "mtia_insight";
}

}  // namespace stepscope::detail
