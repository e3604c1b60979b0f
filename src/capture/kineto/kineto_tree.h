#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/segment.h"

namespace torch::autograd::profiler {
struct ProfilerResult;
}
namespace torch::profiler::impl {
struct Result;
}

namespace stepscope::detail {

struct KinetoThread {
  std::uint64_t torch_id = 0;
  std::int64_t system_id = 0;
};

struct KinetoFrame {
  KinetoThread thread;
  std::string name;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

struct KinetoAllocation {
  KinetoThread thread;
  AllocationRecord record;
};

/// What only the tree of LibTorch's profiler gives alike in every release, and its list does not.
struct KinetoTree {
  std::vector<KinetoFrame> frames;  ///< A caller before those it calls.
  std::vector<KinetoAllocation> allocations;
};

/// A caller before those it calls.
void for_each_node(const torch::autograd::profiler::ProfilerResult& result,
                   const std::function<void(const torch::profiler::impl::Result&)>& visit);

KinetoTree read_tree(const torch::autograd::profiler::ProfilerResult& result);

}  // namespace stepscope::detail
