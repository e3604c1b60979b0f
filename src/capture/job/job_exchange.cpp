#include "capture/job/job_exchange.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/background_thread.h"
#include "base/text.h"
#include "capture/job/job_state.h"
#include "capture/job/peers.h"
#include "capture/job/store_link.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

/// A store outlives a restart of the job, and a job may profile more than once.
void enter_this_run(StoreLink& link, std::int64_t rank, const std::string& restarts) {
  link.enter(restarts);
  link.enter(std::to_string(link.add("runs/" + std::to_string(rank), 1)));
}

void exchange(JobState& job, const std::string& restarts) noexcept {
  try {
    StoreLink link(job.store, job.place.world_size, job.timeout);
    enter_this_run(link, job.place.rank, restarts);
    job.place.rank == 0 ? gather_summaries(job, link) : send_summaries(job, link);
  } catch (const std::exception& error) {
    job.report("store", "rank " + std::to_string(job.place.rank) +
                            " exchanges no more summaries, because its store failed: " +
                            first_line_of(error));
  }
  job.update([&] {
    job.clock_offset_ns = job.clock_offset_ns.value_or(0);
    job.thread_has_ended = true;
  });
}

}  // namespace

void JobState::report(const std::string& subject, const std::string& text) {
  const std::scoped_lock lock(mutex);
  if (text.empty()) {
    problems.erase(subject);
  } else if (std::exchange(problems[subject], text) != text) {
    std::fprintf(stderr, "stepscope: %s\n", text.c_str());
  }
}

JobExchange::JobExchange(const ProfilingOptions& options)
    : state_(new JobState{
          .store = options.store,
          .place = find_rank(options.rank, options.world_size),
          .timeout = std::chrono::ceil<std::chrono::milliseconds>(options.store_timeout)}) {
  if (!state_->store.path.empty()) {
    state_->store.path = std::filesystem::absolute(state_->store.path);
  }
  if (state_->place.rank == 0) {
    state_->clock_offset_ns = 0;
  }
}

JobExchange::~JobExchange() {
  bool has_ended = false;
  state_->update([&] {
    state_->stopped = state_->stopped.value_or(JobState::Time());
    has_ended = state_->thread_has_ended;
  });
  if (!has_ended) {
    std::ignore = thread_.release();  // It is stuck in the store, and joining it would hang us too.
  }
}

void JobExchange::start(std::filesystem::path folder, std::string worker) {
  state_->folder = std::move(folder);
  state_->worker = std::move(worker);
  lend_job_address({.store = state_->store, .place = state_->place});
  thread_ = std::make_unique<BackgroundThread>();
  thread_->post([state = state_, restarts = find_restart_count()] { exchange(*state, restarts); });
}

void JobExchange::offer(std::shared_ptr<const ProfileData> summary) {
  if (state_->place.rank != 0) {
    state_->update([&] {
      state_->unsent.swap(summary);
      state_->offered = JobState::now();
    });
  }
}

void JobExchange::close(std::shared_ptr<const ProfileData> summary) {
  lend_job_address({});
  std::unique_lock lock(state_->mutex);
  state_->unsent = std::move(summary);
  state_->stopped = JobState::now();
  state_->changed.notify_all();
  // The thread has the same time-out, and must get to say whom it missed.
  const bool has_ended = state_->changed.wait_for(lock, state_->timeout + std::chrono::seconds(1),
                                                  [&] { return state_->thread_has_ended; });
  state_->clock_offset_ns = state_->clock_offset_ns.value_or(0);
  state_->changed.notify_all();
  lock.unlock();
  if (!has_ended) {
    state_->report("store", "the store did not answer rank " + std::to_string(state_->place.rank) +
                                " within " + format_duration(state_->timeout) +
                                ", so the last summaries were not exchanged");
  }
}

std::int64_t JobExchange::aligned_clock() const {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_until(lock, state_->clock_deadline() + std::chrono::seconds(1),
                             [&] { return state_->clock_offset_ns.has_value(); });
  const std::int64_t offset_ns = state_->clock_offset_ns.value_or(0);
  state_->clock_offset_ns = offset_ns;
  return offset_ns;
}

void JobExchange::report_to(ProfileData& data) const {
  const std::scoped_lock lock(state_->mutex);
  shift_clock(data.run, state_->clock_offset_ns.value_or(0));
  const auto problems = std::views::values(state_->problems);
  add_new(data.notices, {problems.begin(), problems.end()});
}

std::int64_t JobExchange::background_ns() const {
  return state_->thread_cpu_ns;
}

Profile JobExchange::job_profile(const ProfileData& own) const {
  std::vector<std::shared_ptr<const SentSummary>> summaries{
      std::make_shared<SentSummary>(SentSummary{.packed = pack_summary(own, state_->worker)})};
  {
    const std::scoped_lock lock(state_->mutex);
    std::ranges::copy(std::views::values(state_->received), std::back_inserter(summaries));
  }
  return join_summaries(summaries);
}

}  // namespace stepscope::detail
