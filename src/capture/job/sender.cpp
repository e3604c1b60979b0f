// Every rank but 0: it learns rank 0's clock, and then sends summaries and heartbeats.

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/background_thread.h"
#include "capture/job/clock_beacon.h"
#include "capture/job/heartbeat.h"
#include "capture/job/job_state.h"

namespace stepscope::detail {
namespace {

using std::chrono::seconds;

void align_clock(JobState& job, StoreLink& link) {
  const std::optional<std::int64_t> offset_ns =
      measure_clock_offset(link, [&] { return JobState::now() < job.clock_deadline(); });
  if (!offset_ns) {
    job.report("clock", "rank 0 did not answer through the store, so rank " +
                            std::to_string(job.place.rank) + " keeps its own host's clock");
  }
  job.update([&] { job.clock_offset_ns = job.clock_offset_ns.value_or(offset_ns.value_or(0)); });
}

/// The longer a job has run, the less one more summary changes.
JobState::Time next_summary_time(const JobState& job) {
  const JobState::Time now = JobState::now();
  return now + std::min<JobState::Time::duration>((now - job.started) / 20, seconds(60));
}

}  // namespace

void send_summaries(JobState& job, StoreLink& link) {
  const std::string key = Heartbeat::key(job.place.rank);
  Heartbeat beat{.beats = 1, .pid = ::getpid()};
  link.set(key, beat.text());
  align_clock(job, link);
  JobState::Time summary_time = job.started;
  while (!beat.is_last) {
    std::unique_lock lock(job.mutex);
    const auto has_summary = [&] {
      // One that no newer has replaced is an idle or hung process's last word.
      return job.stopped ||
             (job.unsent && JobState::now() >= std::min(summary_time, job.offered + seconds(2)));
    };
    const bool sends = job.changed.wait_for(lock, job.heartbeat(), has_summary);
    const std::shared_ptr<const ProfileData> data =
        sends ? std::exchange(job.unsent, nullptr) : nullptr;
    const std::int64_t offset_ns = job.clock_offset_ns.value_or(0);
    beat.is_last = job.stopped.has_value();
    beat.worker = job.worker;
    lock.unlock();

    if (data) {
      ProfileData shifted = *data;
      shift_clock(shifted.run, offset_ns);
      link.set(Heartbeat::summary_key(job.place.rank), pack_summary(shifted, beat.worker));
      ++beat.summaries;
      summary_time = next_summary_time(job);
    }
    ++beat.beats;
    link.set(key, beat.text());
    job.thread_cpu_ns = thread_cpu_ns();
  }
  link.add("ended", 1);  // A set is not answered, and might be lost with the connection.
}

}  // namespace stepscope::detail
