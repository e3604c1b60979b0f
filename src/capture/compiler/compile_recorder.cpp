#include "capture/compiler/compile_recorder.h"

#include <algorithm>
#include <utility>

#include "capture/session/active_session.h"
#include "capture/session/process.h"

namespace stepscope::detail {

/// Under `fork_safe_mutex`.
struct CompileRecorder::Process {
  std::weak_ptr<State> latest;
  CompileLog breaks;
};

CompileRecorder::Process& CompileRecorder::process() {
  static Process& only = *new Process;  // Never destroyed, since it is used during exit.
  return only;
}

std::shared_ptr<CompileRecorder::State> CompileRecorder::running_state() {
  if (!has_active_session()) {
    return nullptr;
  }
  const std::scoped_lock lock(fork_safe_mutex());
  return process().latest.lock();
}

CompileRecorder::CompileRecorder(Clock clock) : state_(std::make_shared<State>(clock)) {
  const std::scoped_lock lock(fork_safe_mutex());
  state_->log = process().breaks;
  process().latest = state_;
}

CompileLog CompileRecorder::log() const {
  const std::scoped_lock lock(fork_safe_mutex());
  CompileLog log = state_->log;
  for (Recompile& recompile : log.recompiles) {
    if (recompile.step == Recompile::kUnknownStep) {
      recompile.earlier_steps = steps_ended_;
    }
  }
  return log;
}

void CompileRecorder::begin_function(std::string_view compile_id) {
  const std::shared_ptr<State> state = running_state();
  const std::scoped_lock lock(fork_safe_mutex());
  process().breaks.forget_breaks_of(compile_id);
  if (state) {
    state->log.forget_breaks_of(compile_id);
  }
}

void CompileRecorder::add(Recompile recompile) {
  if (const std::shared_ptr<State> state = running_state()) {
    const std::scoped_lock lock(fork_safe_mutex());
    state->log.add(std::move(recompile));
  }
}

void CompileRecorder::add(const GraphBreak& graph_break) {
  const std::shared_ptr<State> state = running_state();
  const std::scoped_lock lock(fork_safe_mutex());
  process().breaks.add(graph_break);
  if (state) {
    state->log.add(graph_break);
  }
}

void CompileRecorder::add_time(std::string_view compile_id, std::int64_t time_ns) {
  const std::shared_ptr<State> state = running_state();
  if (!state) {
    return;
  }
  const std::scoped_lock lock(fork_safe_mutex());
  std::vector<Recompile>& recompiles = state->log.recompiles;
  const auto own = std::find_if(recompiles.rbegin(), recompiles.rend(), [&](const Recompile& each) {
    return each.compile_id == compile_id;
  });
  if (own != recompiles.rend()) {
    own->time_ns += time_ns;
  }
  // A program may compile without end, and never end a step.
  if (constexpr std::size_t kMostPending = 1024; state->pending.size() == kMostPending) {
    time_ns += state->pending.back().time_ns;
    state->pending.pop_back();
  }
  state->pending.push_back(
      {.compile_id = std::string(compile_id), .end_ns = state->clock.now(), .time_ns = time_ns});
  state->has_pending = true;
}

void CompileRecorder::assign_pending(std::int64_t step, std::int64_t start_ns,
                                     std::int64_t end_ns) {
  const std::scoped_lock lock(fork_safe_mutex());
  std::vector<Pending>& pending = state_->pending;
  const auto later = std::ranges::upper_bound(pending, end_ns, {}, &Pending::end_ns);
  std::int64_t time_ns = 0;
  for (auto each = pending.begin(); each != later; ++each) {
    time_ns += std::clamp<std::int64_t>(each->end_ns - start_ns, 0, each->time_ns);
  }
  pending.erase(pending.begin(), later);
  state_->has_pending = !pending.empty();
  if (time_ns > 0) {
    state_->log.add(CompilingStep{.step = step, .time_ns = time_ns});
  }
  for (Recompile& recompile : state_->log.recompiles) {
    if (recompile.step == Recompile::kUnknownStep &&
        std::ranges::find(pending, recompile.compile_id, &Pending::compile_id) == pending.end()) {
      recompile.step = step;
      recompile.earlier_steps = steps_ended_;
    }
  }
}

}  // namespace stepscope::detail
