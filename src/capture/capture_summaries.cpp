// How a capture keeps its summary up to date: at the ends of steps, and from a watching thread.

#include <chrono>
#include <cstdio>
#include <exception>
#include <future>
#include <thread>
#include <tuple>
#include <utility>

#include "capture/capture.h"

namespace stepscope::detail {
namespace {

void say_not_refreshed(const std::exception& error) {
  std::fprintf(stderr, "stepscope: the summary was not refreshed: %s\n", error.what());
}

std::shared_ptr<const ProfileData> with_rows(ProfileData data, RowSnapshot rows) noexcept try {
  std::move(rows).move_to(data);
  return std::make_shared<const ProfileData>(std::move(data));
} catch (const std::exception& error) {
  say_not_refreshed(error);
  return nullptr;
}

}  // namespace

Progress Capture::progress() const {
  return {.steps = plan_.steps_done(),
          .recorded_steps = recording_.recorded_steps(),
          .ranges = recording_.observed_ranges(),
          .output_revision = output_ ? output_->revision() : 0};
}

void Capture::refresh_summary() {
  const std::int64_t start_ns = meter_.now();
  const Progress covered = progress();  // First, since other threads go on.
  ProfileData data;
  RowSnapshot rows = collect_all_but_rows(data, false, Cycles::all);
  data.status.state = RunState::running;
  if (output_) {
    output_->report_to(data);
  }
  const std::int64_t copying_ns = meter_.now() - start_ns;
  spending_.add_summary(copying_ns);
  summaries_.note_taken(start_ns, copying_ns, covered);
  const PendingSummary summary =
      std::async(std::launch::deferred, with_rows, std::move(data), std::move(rows));
  if (output_) {
    output_->refresh_summary(summary);
  }
  // The writer may be busy with a large trace, or stuck on its disk.
  if (watcher_) {
    watcher_->post([this, summary] {
      if (summary.get() && job_) {
        job_->offer(summary.get());
      }
      watcher_cpu_ns_ = thread_cpu_ns();
    });
  }
}

void Capture::refresh_overdue_summary() noexcept try {
  const bool is_asked = save_requests_ && save_requests_->is_asked();
  // `close_files` holds the lock while it waits for this thread, so we must not block on it.
  std::unique_lock lock(mutex_, std::defer_lock);
  while (running_ && !lock.try_lock()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (!running_ || !watcher_) {
    return;
  }
  BackgroundThread& watcher = *watcher_;
  const bool is_helper = is_injected_ && plan_.steps_done() == 0;
  if (!is_helper && (is_asked || summaries_.is_overdue(meter_.now(), progress()))) {
    refresh_summary();
    if (output_) {
      output_->flush_last_trace();
    }
  }
  if (is_asked) {
    watcher.post([this] { answer_save_request(); });
  }
} catch (const std::exception& error) {
  say_not_refreshed(error);
}

void Capture::answer_save_request() {
  if (output_ && save_requests_) {
    std::ignore = output_->trace_paths();  // It waits for the disk.
    save_requests_->answer();
  }
}

std::filesystem::path Capture::summary_path() const {
  return output_ ? output_->summary_path() : std::filesystem::path();
}

ProfileData Capture::summary(RunState state) const {
  ProfileData data = collect(false);
  data.status.state = state;
  if (output_) {
    output_->report_to(data);
  }
  return data;
}

}  // namespace stepscope::detail
