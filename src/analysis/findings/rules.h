#pragma once

#include <optional>

#include "analysis/findings/evidence.h"

// One a file. docs/findings.md says when each fires, and how its saving is estimated.

namespace stepscope::detail::rules {

using Result = std::optional<Finding>;

inline constexpr double kCommunicationShare = 0.1;

Result backend(const Evidence& run);
Result communication(const Evidence& run);
Result copies(const Evidence& run);
Result data_loader(const Evidence& run);
Result data_parallel(const Evidence& run);
Result gc(const Evidence& run);
Result gpu_memory(const Evidence& run);
Result grad_in_validation(const Evidence& run);
Result graph_break(const Evidence& run);
Result host_sync(const Evidence& run);
Result low_gpu_use(const Evidence& run);
Result memory_growth(const Evidence& run);
Result recompile(const Evidence& run);
Result shape_churn(const Evidence& run);
Result slow_code(const Evidence& run);
Result slow_hook(const Evidence& run);
Result tensor_cores(const Evidence& run);
Result tiny_ops(const Evidence& run);
Result unsteady(const Evidence& run);

/// It needs all ranks.
Result straggler(const Analysis& analysis);

}  // namespace stepscope::detail::rules
