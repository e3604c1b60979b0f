#include "capture/flight/status_reporter.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "analysis/hangs/verdict.h"
#include "analysis/hangs/worker_text.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/flight/status.h"
#include "run_folder/statuses.h"

namespace stepscope::detail {
namespace {

/// Not through `stderr` or a hook's console: the thread that is stuck may hold their locks, or
/// Python's.
void say_unbuffered(const std::string& message) {
  ::dprintf(STDERR_FILENO, "stepscope: %s\n", message.c_str());
}

std::filesystem::file_time_type time_of_request(const std::filesystem::path& folder) {
  std::error_code missing;
  return last_write_time(stacks_request_path(folder), missing);
}

}  // namespace

StatusReporter::StatusReporter(Subject& subject, std::filesystem::path folder)
    : subject_(&subject), folder_(std::move(folder)), last_request_(time_of_request(folder_)) {}

std::string StatusReporter::report_stall(const Stall& stall, std::vector<ThreadStack> threads) {
  const bool is_new = !stall_;
  stall_ = stall;
  stalled_threads_ = std::move(threads);
  const WorkerStatus status = status_now();
  const std::optional<Location> line = status.place().line;
  const std::string sentence = capitalised(spoken_stall(status, stall)) + '.' +
                               (line ? " It is at " + spoken_place(*line) + '.' : "");
  const std::string text = status_text(status);
  const bool is_saved = replace_small_file(written_ = status_path(folder_, status.worker), text);
  if (Peers* others = peers()) {
    others->publish(text);
  }
  if (is_new) {
    const std::string who =
        status.run.world_size > 1 ? "Rank " + std::to_string(status.run.rank) : "Training";
    say_unbuffered(
        who + " has stalled. " + sentence +
        (is_saved ? " stepscope recover prints the stacks, from " + printable(folder_.string())
                  : " Its stacks could not be saved."));
  }
  return sentence;
}

void StatusReporter::report_verdict() {
  const RunInfo own = subject_->status().run;
  if (own.rank != 0 || own.world_size < 2) {
    return;
  }
  const WorkerStatuses job = statuses_of_run(
      folder_, [&](const RunInfo& run) { return run.pid == own.pid && run.host == own.host; });
  if (const std::optional<Finding> verdict = find_verdict(job)) {
    say_unbuffered(verdict->id + ": " + verdict->message);
  }
}

void StatusReporter::end_stall() {
  const std::optional<Stall> stall = std::exchange(stall_, {});
  if (!stall) {
    return;
  }
  stalled_threads_.clear();
  remove_file();
  if (peers_) {
    peers_->withdraw();
  }
  say_unbuffered("The stall has ended, after " +
                 format_duration(std::chrono::nanoseconds(Clock::unix_now() - stall->since_ns)) +
                 '.');
}

bool StatusReporter::is_asked_for_stacks() {
  const std::filesystem::file_time_type time = time_of_request(folder_);
  return std::exchange(last_request_, time) != time &&
         time != std::filesystem::file_time_type::min();
}

void StatusReporter::answer(std::vector<ThreadStack> threads) {
  WorkerStatus status = status_now();
  status.threads = std::move(threads);
  replace_small_file(written_ = status_path(folder_, status.worker), status_text(status));
}

bool StatusReporter::exchange(bool is_working) {
  Peers* others = peers();
  return others != nullptr && others->exchange(is_working);
}

WorkerStatus StatusReporter::status_at_failure(std::string error, std::vector<Frame> frames) {
  WorkerStatus status = status_now();
  status.fate = Fate::failed;
  status.error = std::move(error);
  if (!stall_ && !frames.empty()) {
    status.threads = {{.id = status.run.pid,
                       .name = "traceback",
                       .is_loop = true,
                       .is_running = true,
                       .frames = std::move(frames)}};
  }
  return status;
}

void StatusReporter::close(std::optional<WorkerStatus> failure, bool keeps_ring) {
  if (!failure && !keeps_ring) {
    end_stall();
  }
  // A ring that is kept may yet be told that the process failed, and then its stall was a hang.
  WorkerStatus status = failure ? *std::move(failure) : status_now();
  status.fate = status.fate == Fate::failed ? Fate::failed : Fate::finished;
  if (!status.groups.empty() || status.stall || (keeps_ring && status.fate == Fate::failed)) {
    replace_small_file(status_path(folder_, status.worker), status_text(status));
  } else {
    remove_file();
  }
  peers_.reset();
}

WorkerStatus StatusReporter::status_now() {
  WorkerStatus status = subject_->status();
  status.stall = stall_;
  status.threads = stalled_threads_;
  return status;
}

Peers* StatusReporter::peers() {
  if (!peers_) {
    if (JobAddress address = subject_->job_address(); address.place.world_size > 1) {
      peers_.emplace(folder_, subject_->status().worker, std::move(address));
    }
  }
  return peers_ ? &*peers_ : nullptr;
}

void StatusReporter::remove_file() {
  if (std::error_code already_gone; !written_.empty()) {
    std::filesystem::remove(std::exchange(written_, {}), already_gone);
  }
}

}  // namespace stepscope::detail
