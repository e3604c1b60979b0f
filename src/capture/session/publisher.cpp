#include "capture/session/publisher.h"

#include <chrono>
#include <cstdio>
#include <exception>
#include <tuple>
#include <utility>

#include "base/run_notes.h"
#include "capture/session/options.h"

namespace stepscope::detail {
namespace {

RunOutputOptions output_options(const ProfilingOptions& options, const RunInfo& run,
                                const JobExchange* job) {
  return {.folder = options.output_dir,
          .worker = worker_name_or_default(options.worker_name),
          .with_traces = options.trace_per != TracePer::none && run.has_events,
          .trace_per_cycle = options.trace_per != TracePer::step,
          .thins_traces = options.thin_traces && !options.schedule,
          .gzip = options.gzip,
          // The other half stays free for the steps that follow, so that their traces are whole.
          .max_queued_bytes = options.max_event_bytes / 2,
          .max_disk_bytes = options.max_disk_bytes,
          .clock_offset = [job] { return job != nullptr ? job->aligned_clock() : 0; },
          .command = options.run_command};
}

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

Publisher::Publisher(const ProfilingOptions& options, const Subject& subject)
    : subject_(&subject),
      command_(options.run_command),
      schedule_(options.overhead_budget && !options.run_command) {}

void Publisher::open(const ProfilingOptions& options, const RunInfo& run) {
  if (!options.prometheus_file.empty()) {
    prometheus_.emplace(options.prometheus_file);
    if (!command_) {  // There, this process may be a launcher, and its rank is not known yet.
      prometheus_->write(*summary(RunState::running));
    }
  }
  if (options.store) {
    job_.emplace(options);
  }
  if (!options.output_dir.empty()) {
    auto first = command_ ? nullptr : summary(RunState::running);
    output_.emplace(output_options(options, run, job()), run, std::move(first));
  }
  if (job_) {
    job_->start(output_ ? output_->folder() : "",
                output_ ? output_->worker() : worker_name_or_default(options.worker_name));
  }
  if (output_ && command_) {
    save_requests_.emplace(*command_, output_->worker());
  } else {
    schedule_.note_taken(clock_.now(), 0, progress());
  }
  if (output_ || job_ || prometheus_) {
    // A signal waits for the answer to a request, so requests are looked for more often.
    watcher_.emplace([this] { refresh_overdue_summary(); },
                     std::chrono::milliseconds(command_ ? 100 : 250));
  }
}

void Publisher::close(RunState state, std::int64_t open_step) {
  watcher_.reset();
  if (prometheus_ && (!command_ || subject_->progress().steps > 0)) {
    prometheus_->refresh(*summary(state));
  }
  if (job_) {
    job_->close(summary(state));
  }
  if (output_) {
    ProfileData last;  // The output adds its own part, once it has written all.
    subject_->copy_summary(last).move_to(last);
    last.status.state = state;
    const bool leaves_none = is_helper(last.steps, !last.entries.empty());
    if (leaves_none && has_published_) {
      output_->withdraw_summary();
    }
    output_->close(open_step, leaves_none ? std::nullopt : std::optional(std::move(last)));
  }
  save_requests_.reset();
}

std::vector<std::filesystem::path> Publisher::trace_paths() {
  return output_ ? output_->trace_paths() : std::vector<std::filesystem::path>();
}

std::filesystem::path Publisher::summary_path() const {
  return output_ ? output_->summary_path() : std::filesystem::path();
}

std::optional<std::promise<void>> Publisher::hold_first_trace() {
  return output_ && !schedule_.has_recorded_step() ? std::optional(output_->hold_queue())
                                                   : std::nullopt;
}

void Publisher::end_step(std::int64_t end_ns, std::int64_t step_ns, std::int64_t recorded_steps) {
  if (watcher_ && schedule_.is_due(end_ns, step_ns, recorded_steps)) {
    refresh_summary();
  }
}

void Publisher::report_to(ProfileData& data) const {
  if (output_) {
    const std::scoped_lock lock(output_mutex_);
    output_->report_to(data);
  }
}

WritingCost Publisher::cost() const {
  WritingCost cost = output_ ? output_->cost() : WritingCost{};
  cost.total_ns += watcher_cpu_ns_ + (job_ ? job_->background_ns() : 0);
  cost.copying_ns = copying_ns_;
  return cost;
}

Progress Publisher::progress() const {
  Progress progress = subject_->progress();
  progress.output_revision = output_ ? output_->revision() : 0;
  return progress;
}

std::shared_ptr<ProfileData> Publisher::summary(RunState state) const {
  auto data = std::make_shared<ProfileData>();
  subject_->copy_summary(*data).move_to(*data);
  data->status.state = state;
  report_to(*data);
  return data;
}

bool Publisher::is_helper(std::int64_t steps, bool has_operators) const {
  return command_ && steps == 0 && (!has_operators || injected::has_note(injected::kSteppedNote));
}

/// Takes a summary, and leaves the slow part of saving it to other threads.
void Publisher::refresh_summary() {
  const std::int64_t start_ns = clock_.now();
  const Progress covered = progress();  // First, since other threads go on.
  ProfileData data;
  RowSnapshot rows = subject_->copy_summary(data);
  data.status.state = RunState::running;
  has_published_ = true;
  report_to(data);
  const std::int64_t copying_ns = clock_.now() - start_ns;
  copying_ns_ += copying_ns;
  schedule_.note_taken(start_ns, copying_ns, covered);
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
      if (summary.get() && prometheus_ && (!command_ || summary.get()->steps > 0)) {
        prometheus_->refresh(*summary.get());
      }
      watcher_cpu_ns_ = thread_cpu_ns();
    });
  }
}

/// On the watcher's thread.
void Publisher::refresh_overdue_summary() noexcept try {
  const bool is_asked = save_requests_ && save_requests_->is_asked();
  if (command_ && command_->on_tick != nullptr) {
    command_->on_tick(is_asked);
  }
  const std::unique_lock lock = subject_->lock_while_running();
  if (!lock || !watcher_) {
    return;
  }
  BackgroundThread& watcher = *watcher_;
  const Progress now = progress();
  if (is_helper(now.steps, now.ranges > 0)) {
    if (std::exchange(has_published_, false)) {
      with_output([](RunOutput& output) { output.withdraw_summary(); });
    }
  } else if (is_asked || schedule_.is_overdue(clock_.now(), now)) {
    refresh_summary();
    with_output([](RunOutput& output) { output.flush_last_trace(); });
  }
  if (is_asked) {
    watcher.post([this] {
      std::ignore = trace_paths();  // It waits for the disk.
      if (save_requests_) {
        save_requests_->answer();
      }
    });
  }
} catch (const std::exception& error) {
  say_not_refreshed(error);
}

}  // namespace stepscope::detail
