#pragma once

#include <stepscope/analysis_results.h>

#include <string>
#include <vector>

namespace stepscope::detail {

/// "Step time: median 5.4 ms, ...". Empty without steps.
std::string step_time_line(const RankAnalysis& rank, const std::string& title = "Step time");
/// "Other time, in all: set-up 3.0 s, ...". Empty if there was no such time.
std::string other_times_line(const RankAnalysis& rank);
/// Those two, after a line on what a step is.
std::vector<std::string> whole_run_lines(const RankAnalysis& rank);

}  // namespace stepscope::detail
