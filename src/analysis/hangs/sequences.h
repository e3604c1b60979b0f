#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/worker_status.h"

namespace stepscope::detail {

/// Where the ranks' sequences of collectives differ.
struct SequenceFaults {
  std::vector<std::string> sentences{};
  /// Those that the others wait for. A rank that itself waits in another group is not among them,
  /// unless they all wait for one another.
  std::vector<std::int64_t> blamed{};
};

/// `workers` has one for each rank, in order of rank.
SequenceFaults compare_sequences(const std::vector<const WorkerStatus*>& workers);

/// "rank 2", "ranks 0-3, 7", and for a long list its start and its length.
std::string spoken_ranks(const std::vector<std::int64_t>& ranks);

}  // namespace stepscope::detail
