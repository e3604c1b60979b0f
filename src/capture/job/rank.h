#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stepscope::detail {

struct RankInJob {
  std::int64_t rank = 0;
  std::int64_t world_size = 0;  ///< 0 if unknown.
};

/// What is not given comes from the variables of torchrun, MPI or Slurm.
RankInJob find_rank(std::optional<int> rank, std::optional<int> world_size);

/// What the launcher calls this job, alike on all its ranks. Empty if there is no launcher.
std::string find_job_id();

/// How often torchrun has restarted the job, whose store outlives that.
std::string find_restart_count();

}  // namespace stepscope::detail
