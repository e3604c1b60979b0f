#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <memory>

#include "capture/session/session.h"

// A process has one recorder, so one session runs at a time. If the process exits first, its
// finished steps are saved.

namespace stepscope::detail {

/// Throws `std::logic_error` if another session is running.
std::shared_ptr<Session> start_active_session(const ProfilingOptions& options,
                                              const std::shared_ptr<Watchlist>& models, bool driven,
                                              std::int64_t first_step);

/// Null if there is none.
[[nodiscard]] std::shared_ptr<Session> running_session();
[[nodiscard]] inline bool has_active_session() {
  return running_session() != nullptr;
}

/// Tells the running session, if there is one.
void time_compilation(bool begins);

/// For a session whose owner is gone but which only another thread may stop: the next start or
/// exit on that thread stops it.
void orphan_active_session();

/// As `Session::end_recording`, and makes way for the next session.
bool end_active_session(Session& session);

}  // namespace stepscope::detail
