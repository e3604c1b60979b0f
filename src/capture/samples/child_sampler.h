#pragma once

#include <memory>

#include "capture/samples/child_mailbox.h"
#include "capture/samples/sampling_threads.h"

// A child process, such as a loader's worker, samples itself for its parent's profiler, until that
// stops or the child starts a profiler of its own.

namespace stepscope::detail {

/// Each child that is forked from now on does so. A null mailbox ends that.
void sample_forked_children(std::shared_ptr<ChildMailbox> mailbox, const SamplingOptions& options);

/// For a child that was spawned. It does nothing in one that samples already.
void start_child_sampler(std::shared_ptr<ChildMailbox> mailbox, SamplingOptions options);

/// Sends what is left. Without it, a child that ends loses the last eighth of its samples, and at
/// most a second's.
void stop_child_sampler() noexcept;
/// The same, for a child that goes on with a profiler of its own. It waits longer, since giving up
/// would leave that profiler without stacks.
void replace_child_sampler() noexcept;

}  // namespace stepscope::detail
