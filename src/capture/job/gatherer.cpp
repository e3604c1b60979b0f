// Rank 0: it serves its clock, fetches the others' summaries, and reports those that fall silent.

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/background_thread.h"
#include "base/text.h"
#include "capture/job/clock_beacon.h"
#include "capture/job/heartbeat.h"
#include "capture/job/job_state.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

class Gatherer {
 public:
  Gatherer(JobState& job, StoreLink& link) : job_(&job), link_(&link) {
    for (std::int64_t rank = 1; rank < job.place.world_size; ++rank) {
      awaited_[rank].heard = job.started;
    }
  }

  void run() {
    JobState::Time next_round = job_->started;
    for (std::optional<JobState::Time> stopped;; stopped = wait(stopped.has_value())) {
      if (is_clock_wanted()) {
        aligned_ranks_ = serve_clock(*link_);
      }
      const JobState::Time now = JobState::now();
      if (stopped || now >= next_round) {
        next_round = now + job_->heartbeat();
        for (auto each = awaited_.begin(); each != awaited_.end();) {
          each = listen_to(each->first, each->second) ? awaited_.erase(each) : std::next(each);
        }
        if (stopped) {
          backdate_once(*stopped);
        }
        const std::size_t silent = report_silent(now);
        const bool is_last_round =
            stopped && (silent == awaited_.size() || now - *stopped > job_->timeout);
        save_summaries(is_last_round);
        if (is_last_round) {
          report_late(now);
          return;
        }
      }
      job_->thread_cpu_ns = thread_cpu_ns();
    }
  }

 private:
  struct Peer {
    Heartbeat last{};
    JobState::Time heard{};
  };

  [[nodiscard]] bool is_clock_wanted() const { return aligned_ranks_ + 1 < job_->place.world_size; }

  /// Returns when the profiler stopped, if it has.
  std::optional<JobState::Time> wait(bool has_stopped) {
    const bool is_starting = is_clock_wanted() && JobState::now() - job_->started < job_->timeout;
    std::unique_lock lock(job_->mutex);
    job_->changed.wait_for(
        lock, has_stopped || is_starting ? std::chrono::milliseconds(20) : job_->heartbeat(),
        [&] { return job_->stopped.has_value() != has_stopped; });
    return job_->stopped;
  }

  /// True if the rank has sent its last.
  bool listen_to(std::int64_t rank, Peer& peer) {
    const Heartbeat beat = Heartbeat::from(link_->get(Heartbeat::key(rank)).value_or(""));
    if (beat.beats == peer.last.beats) {
      return false;
    }
    if (beat.summaries != peer.last.summaries) {
      receive({.rank = rank,
               .pid = beat.pid,
               .worker = beat.worker,
               .packed = link_->get(Heartbeat::summary_key(rank)).value_or("")});
    }
    peer = {.last = beat, .heard = JobState::now()};
    return beat.is_last;
  }

  /// The first round after the stop may find a dead rank's last beat. Only a later beat shows that
  /// a rank outlived the stop.
  void backdate_once(JobState::Time stopped) {
    if (!std::exchange(has_backdated_, true)) {
      for (auto& [rank, peer] : awaited_) {
        peer.heard = std::min(peer.heard, stopped);
      }
    }
  }

  void receive(SentSummary sent) {
    const auto summary = std::make_shared<const SentSummary>(std::move(sent));
    job_->update([&] { job_->received[summary->rank] = summary; });
    unsaved_.insert(summary->rank);
  }

  /// What fails is tried again in the next round. The last round also replaces what was deleted.
  void save_summaries(bool is_last_round) {
    std::unique_lock lock(job_->mutex);
    const auto received = job_->received;
    const std::filesystem::path folder = job_->folder;
    const std::string worker = job_->worker;
    lock.unlock();
    if (folder.empty()) {
      return;
    }
    try {
      for (const auto& [rank, summary] : received) {
        if (unsaved_.contains(rank) ||
            (is_last_round && !exists(kept_summary_path(*summary, folder, worker)))) {
          keep_summary(*summary, folder, worker);
          unsaved_.erase(rank);
        }
      }
      job_->report("saving", "");
    } catch (const std::runtime_error& error) {
      job_->report("saving", "another rank's summary was not saved: " + first_line_of(error));
    }
  }

  [[nodiscard]] std::vector<std::int64_t> ranks_where(const auto& applies) const {
    std::vector<std::int64_t> ranks;
    for (const auto& [rank, peer] : awaited_) {
      if (applies(peer)) {
        ranks.push_back(rank);
      }
    }
    return ranks;
  }

  void report(const char* subject, const std::vector<std::int64_t>& ranks, const std::string& what,
              const char* result) {
    job_->report(subject, ranks.empty() ? ""
                                        : describe_ranks(ranks) + what +
                                              format_duration(job_->timeout) + result);
  }

  std::size_t report_silent(JobState::Time now) {
    const auto is_silent = [&](const Peer& peer) { return now - peer.heard > job_->timeout; };
    const auto absent =
        ranks_where([&](const Peer& peer) { return is_silent(peer) && peer.last.beats == 0; });
    const auto lost =
        ranks_where([&](const Peer& peer) { return is_silent(peer) && peer.last.beats > 0; });
    report("absent", absent, " did not reach the store within ",
           ", so there are no figures from there");
    report("lost", lost, " fell silent for over ",
           " and may have died; the figures from there are the last that were sent");
    return absent.size() + lost.size();
  }

  void report_late(JobState::Time now) {
    report("late", ranks_where([&](const Peer& peer) { return now - peer.heard <= job_->timeout; }),
           " had not stopped profiling ",
           " after rank 0; the figures from there are the last that were sent");
  }

  JobState* job_;
  StoreLink* link_;
  std::map<std::int64_t, Peer> awaited_;
  std::int64_t aligned_ranks_ = 0;
  std::set<std::int64_t> unsaved_;
  bool has_backdated_ = false;
};

}  // namespace

void gather_summaries(JobState& job, StoreLink& link) {
  Gatherer(job, link).run();
}

}  // namespace stepscope::detail
