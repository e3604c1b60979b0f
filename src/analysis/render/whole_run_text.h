#pragma once

#include <stepscope/analysis_results.h>

#include <string>
#include <vector>

namespace stepscope::detail {

/// "Step time: median 5.4 ms, ...". Empty without steps.
std::string step_time_line(const RankAnalysis& rank, const std::string& title = "Step time");
/// "Throughput: 185 steps/s, ...". Empty without steps.
std::string brief_throughput_line(const RankAnalysis& rank);
/// The same, with FLOPs, the peak, and the share that is uncounted.
std::string throughput_line(const RankAnalysis& rank);
/// "Training took 9.0 s of 12.0 s (75%). Other time, in all: set-up 3.0 s, ...".
std::string other_times_line(const RankAnalysis& rank);
/// What a step is, its time, throughput and the other times.
std::vector<std::string> whole_run_lines(const RankAnalysis& rank);

}  // namespace stepscope::detail
