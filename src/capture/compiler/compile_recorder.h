#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/compile_log.h"

namespace stepscope::detail {

/// Keeps one session's `CompileLog`. Python reports to the latest recorder, on any thread.
class CompileRecorder {
 public:
  /// It starts with the graph breaks of code that was compiled earlier, since they still happen.
  explicit CompileRecorder(Clock clock);

  /// Gives a step the compilations that had ended by its end. That goes by time, because
  /// `stepscope run` learns of a boundary only after it has passed.
  void end_step(std::int64_t step, std::int64_t start_ns, std::int64_t end_ns) {
    if (state_->has_pending.load(std::memory_order_relaxed)) [[unlikely]] {
      assign_pending(step, start_ns, end_ns);
    }
    ++steps_ended_;
  }
  [[nodiscard]] CompileLog log() const;

  // These go to the running session, if there is one.
  static void begin_function(std::string_view compile_id);
  static void add(Recompile recompile);
  static void add(const GraphBreak& graph_break);
  /// For a compilation that has just ended. A backward graph has the id of its forward graph.
  static void add_time(std::string_view compile_id, std::int64_t time_ns);

 private:
  struct Pending {
    std::string compile_id;
    std::int64_t end_ns;
    std::int64_t time_ns;
  };
  struct State {
    explicit State(Clock own_clock) : clock(own_clock) {}

    const Clock clock;
    std::atomic<bool> has_pending{false};
    // Under `fork_safe_mutex`.
    std::vector<Pending> pending;  ///< In order of their ends.
    CompileLog log;
  };
  struct Process;

  static Process& process();
  static std::shared_ptr<State> running_state();
  void assign_pending(std::int64_t step, std::int64_t start_ns, std::int64_t end_ns);

  std::shared_ptr<State> state_;
  std::int64_t steps_ended_ = 0;
};

}  // namespace stepscope::detail
