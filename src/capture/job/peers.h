#pragma once

#include <stepscope/rank_store.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "capture/job/rank.h"
#include "model/worker_status.h"

namespace stepscope::detail {

class BackgroundThread;

struct JobAddress {
  RankStore store{};
  RankInJob place{};
};

/// Lends a profiler's store to the flight recorder beside it. An empty address takes it back.
void lend_job_address(JobAddress address);
JobAddress lent_job_address();

/// What a watchdog tells the other ranks and hears from them: through the run folder and, where
/// that is not shared, through the store. Neither is used while steps go on as usual. No call waits
/// for the store.
class Peers {
 public:
  Peers(std::filesystem::path folder, std::string worker, JobAddress address);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  /// Call it about once a second. True if another rank has been working meanwhile.
  bool exchange(bool is_working);
  /// Until it is withdrawn, the others' statuses are fetched too, and saved in the folder.
  void publish(std::string status);
  void withdraw();

 private:
  struct Shared;

  void post_round();

  std::shared_ptr<Shared> shared_;
  std::string last_sign_;
  std::int64_t signs_ = 0;
  std::unique_ptr<BackgroundThread> thread_;  ///< Null if no store is needed.
};

}  // namespace stepscope::detail
