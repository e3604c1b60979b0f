#pragma once

#include <string>
#include <vector>

#include "formats/recorded_file.h"

// Whether a run finished, and how far it came if it did not.

namespace stepscope::detail {

/// A summary cannot know that its process has died since. The lock beside it tells.
void find_state(RecordedFile& summary);

/// True if a dead process left more trace files than its last summary has steps, and few enough
/// for even a table to read.
bool may_be_overtaken(const RecordedFile& summary, std::size_t trace_count);
/// Brings such a summary's step counts up to its traces, unless those are thinned.
void catch_up(RecordedFile& summary, const std::vector<RecordedFile>& traces);

/// Adds the state of the summaries among `files`, and a headline for each way of not finishing.
void describe_state(const std::vector<RecordedFile>& files, RunStatus& status);

}  // namespace stepscope::detail
