#include "capture/session/active_session.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <future>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "capture/session/process.h"
#include "capture/session/process_exit.h"
#include "formats/summary/summary_writer.h"

namespace stepscope::detail {
namespace {

/// Under `fork_safe_mutex`.
struct ActiveSlot {
  bool taken = false;
  bool orphaned = false;
  std::uint32_t fork_generation = 0;
  std::shared_ptr<Session> session;  ///< Null while it is being made.
};

ActiveSlot& slot() {
  static auto* const slot = new ActiveSlot;  // Never destroyed, since it is used during exit.
  return *slot;
}

void free_slot() {
  ActiveSlot freed;  // Its session is released after the lock.
  const std::scoped_lock lock(fork_safe_mutex());
  std::swap(freed, slot());
}

std::shared_ptr<Session> active_session(bool only_if_orphaned) {
  const std::scoped_lock lock(fork_safe_mutex());
  return !only_if_orphaned || slot().orphaned ? slot().session : nullptr;
}

void stop_unattended(const std::shared_ptr<Session>& session) noexcept {
  if (!session) {
    return;
  }
  try {
    end_active_session(*session);
    session->close_files();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

/// The summary of a run that the process's exit has cut short.
struct EndedByExit {
  std::filesystem::path summary;
  pid_t pid;
};

constinit std::atomic<const EndedByExit*> ended_by_exit{nullptr};  // Outlives static objects.

void apply_exit_status(int status, void* /*argument*/) noexcept try {
  const EndedByExit* run = ended_by_exit;
  if (status != 0 && run != nullptr && run->pid == ::getpid() && exists(run->summary)) {
    mark_interrupted(run->summary);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "stepscope: the summary does not say that the program failed: %s\n",
               error.what());
}

void stop_at_thread_exit() {
  note_process_exit();  // `exit` ends its own thread first.
  stop_unattended(active_session(false));
}

/// A signal handler that calls exit() may have interrupted this thread while it held one of our
/// locks. So another thread does the stopping, and is given up on if it gets stuck.
void stop_at_exit() {
  const std::shared_ptr<Session> session = active_session(false);
  if (!session || session->is_inherited()) {
    return;
  }
  try {
    note_process_exit();
    std::packaged_task<void()> stop([session] { end_active_session(*session); });
    std::future<void> stopped = stop.get_future();
    std::thread(std::move(stop)).detach();
    if (stopped.wait_for(std::chrono::seconds(3)) == std::future_status::timeout) {
      throw std::runtime_error(
          "stepscope: exit() interrupted the profiler, so the last step and summary are not saved");
    }
    stopped.get();
    session->close_files();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

void take_slot() {
  std::shared_ptr<Session> inherited;
  const std::scoped_lock lock(fork_safe_mutex());
  if (slot().taken && slot().fork_generation == fork_generation()) {
    throw std::logic_error(
        "stepscope: a profiler is already running in this process, and only one can; stop it "
        "before starting again");
  }
  inherited =
      std::exchange(slot(), {.taken = true, .fork_generation = fork_generation(), .session = {}})
          .session;
}

}  // namespace

std::shared_ptr<Session> start_active_session(const ProfilingOptions& options,
                                              const std::shared_ptr<Watchlist>& models, bool driven,
                                              std::int64_t first_step) {
  stop_unattended(active_session(true));
  take_slot();
  try {
    std::shared_ptr<Session> session(
        new Session(options, models, driven, first_step, stop_at_thread_exit),
        delete_unless_inherited);
    [[maybe_unused]] static const int runs_after_stopping = ::on_exit(apply_exit_status, nullptr);
    [[maybe_unused]] static const int registered = std::atexit(stop_at_exit);
    const std::scoped_lock lock(fork_safe_mutex());
    slot().session = session;
    return session;
  } catch (...) {
    free_slot();
    throw;
  }
}

void note_process_exit() {
  if (const auto session = active_session(false); session && session->is_running()) {
    delete ended_by_exit.exchange(
        new EndedByExit{.summary = session->summary_path(), .pid = ::getpid()});
  }
}

std::shared_ptr<Session> running_session() {
  const std::shared_ptr<Session> session = active_session(false);
  return session && session->is_running() ? session : nullptr;
}

void time_compilation(bool begins) {
  if (const std::shared_ptr<Session> session = active_session(false)) {
    session->time_compilation(begins);
  }
}

void orphan_active_session() {
  const std::scoped_lock lock(fork_safe_mutex());
  slot().orphaned = true;
}

bool end_active_session(Session& session) {
  const bool cycle_ended = session.end_recording();
  std::shared_ptr<Session> released;
  const std::scoped_lock lock(fork_safe_mutex());
  if (slot().session.get() == &session) {
    released = std::exchange(slot(), {}).session;
  }
  return cycle_ended;
}

}  // namespace stepscope::detail
