#pragma once

#include <vector>

#include "formats/trace/host_threads.h"

namespace stepscope::detail {

/// Gives each event the Python frame that it ran under or, in backward, that its forward did. With
/// `finds_layers`, the frames of modules give it a layer too.
void assign_callers(std::vector<HostThread>& threads, KeyPool& keys, bool finds_layers);

}  // namespace stepscope::detail
