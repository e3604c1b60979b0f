#include "analysis/hangs/verdict.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/hangs/worker_text.h"
#include "formats/flight/status.h"

namespace {

using stepscope::detail::Fate;
using stepscope::detail::GroupLog;
using stepscope::detail::WorkerStatus;
using stepscope::detail::WorkerStatuses;
using RankList = std::vector<std::int64_t>;

constexpr std::int64_t kStalledAtNs = 100'000'000'000;

/// One collective in each step.
GroupLog group_log(const std::string& name, RankList ranks, std::int64_t entered,
                   const std::string& collective = "all_reduce") {
  GroupLog log{
      .name = name, .size = ranks.empty() ? 4 : 2, .ranks = std::move(ranks), .entered = entered};
  for (std::int64_t number = 1; number <= entered; ++number) {
    log.recent.push_back({.number = number, .name = collective, .step = number - 1});
  }
  return log;
}

/// Four ranks that have stalled at one line, after the same ten collectives.
WorkerStatuses stalled_job() {
  WorkerStatuses job;
  for (std::int64_t rank = 0; rank < 4; ++rank) {
    const stepscope::detail::Frame line{.location = {.file = "t.py", .line = 7, .function = "main"},
                                        .origin = stepscope::detail::Origin::user};
    job.push_back({.worker = "w" + std::to_string(rank),
                   .run = {.rank = rank, .world_size = 4},
                   .as_of_ns = 2 * kStalledAtNs,
                   .step = 9,
                   .in_step = true,
                   .stall = {{.since_ns = kStalledAtNs, .noticed_ns = kStalledAtNs + 1}},
                   .threads = {{.name = "main", .is_loop = true, .frames = {line}}},
                   .groups = {group_log("0", {}, 10)}});
  }
  return job;
}

/// By way of their files' text.
stepscope::Finding verdict_on(WorkerStatuses job) {
  for (WorkerStatus& status : job) {
    WorkerStatus read = stepscope::detail::status_from(status_text(status));
    read.worker = status.worker;
    read.wait_status = status.wait_status;
    status = std::move(read);
  }
  return find_verdict(job).value_or(stepscope::Finding());
}

void end_rank(WorkerStatus& status, int wait_status, std::int64_t time_ns) {
  status.stall.reset();
  status.fate = Fate::died;
  status.wait_status = wait_status;
  status.as_of_ns = time_ns;
}

}  // namespace

using Catch::Matchers::ContainsSubstring;

TEST_CASE("A verdict blames the end of a chain of waits") {
  WorkerStatuses job = stalled_job();
  job[1].groups = {group_log("0", {}, 9), group_log("5", {1, 2}, 3)};
  job[2].groups = {group_log("0", {}, 9), group_log("5", {1, 2}, 2)};
  const stepscope::Finding verdict = verdict_on(job);
  CHECK(verdict.ranks == RankList{2});
  CHECK_THAT(verdict.message, ContainsSubstring("collective #3 in group 5 (ranks 1-2)"));
}

TEST_CASE("Ranks that wait for one another are both blamed") {
  WorkerStatuses job = stalled_job();
  job[0].groups.push_back(group_log("0:1>0", {1, 0}, 1, "recv"));
  job[1].groups.push_back(group_log("0:0>1", {0, 1}, 1, "recv"));
  const stepscope::Finding verdict = verdict_on(job);
  CHECK(verdict.ranks == RankList{0, 1});
  CHECK_THAT(verdict.message,
             ContainsSubstring("Rank 1 never entered the send that matches recv #1 of rank 0"));
}

TEST_CASE("Of different collectives, the fewer ranks' is the wrong one") {
  WorkerStatuses job = stalled_job();
  for (WorkerStatus& status : job) {
    status.groups[0].recent.back().elements = status.run.rank == 0 ? 5 : 8;
  }
  const stepscope::Finding verdict = verdict_on(job);
  CHECK(verdict.ranks == RankList{0});
  CHECK_THAT(verdict.message, ContainsSubstring("rank 0 entered all_reduce of 5 elements"));
}

TEST_CASE("Equal ranks are shown once, and one that is silent is named") {
  WorkerStatuses job = stalled_job();
  job.pop_back();
  const stepscope::Finding verdict = verdict_on(job);
  CHECK(verdict.ranks == RankList{3});
  CHECK_THAT(verdict.message, ContainsSubstring("Ranks 0-2 were at t.py:7, in main, in step 9."));
  CHECK(stacks_text(job) ==
        "\nRanks 0-2, the training thread (main), waiting:\n  > t.py:7, in main\n");
}

TEST_CASE("A death is the verdict only if it came before the stall") {
  WorkerStatuses job = stalled_job();
  end_rank(job[2], SIGSEGV, kStalledAtNs - 1);
  CHECK_THAT(verdict_on(job).message,
             ContainsSubstring("Rank 2 died first, in step 9: it was killed by signal 11"));
  job[2].as_of_ns = 2 * kStalledAtNs;
  CHECK(verdict_on(job).id == "hang");
}

TEST_CASE("A launcher's SIGTERM is no cause, and a job that was told to end has no verdict") {
  WorkerStatuses job = stalled_job();
  for (WorkerStatus& status : job) {
    end_rank(status, SIGTERM, kStalledAtNs);
  }
  CHECK(verdict_on(job).id.empty());
  end_rank(job[3], SIGKILL, kStalledAtNs + 100'000'000);  // Its last heartbeat is the latest.
  CHECK(verdict_on(job).ranks == RankList{3});
}

TEST_CASE("Names in a verdict cannot steer a terminal") {
  WorkerStatuses job = stalled_job();
  job[0].threads[0].name = job[0].threads[0].frames[0].location.file = "\x1b[2J";
  job[0].groups[0].recent.back().name = "\x1b[2J";
  CHECK((verdict_on(job).message + stacks_text(job)).find('\x1b') == std::string::npos);
}
