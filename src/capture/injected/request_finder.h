#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "capture/injected/loop_watch.h"
#include "capture/samples/thread_labels.h"
#include "capture/session/session.h"

namespace stepscope::injected {

struct Request {
  std::int64_t number = 0;
  std::int64_t start_ns = 0;
  detail::LoggedRange span{};  ///< False if its operators are not recorded.
  /// Tells the sampler that the thread is at work, whether or not it is recorded.
  std::shared_ptr<detail::LabelledRange> label{};
};

/// Makes each request a step of its own thread. Any thread may call it, and beginning a request
/// waits for no other thread.
class RequestFinder {
 public:
  RequestFinder(detail::Session& session, LoopWatch& watch, std::string name);

  /// False once another profiler has taken over, whose logs must be left alone.
  [[nodiscard]] bool is_running() const { return session_->is_running(); }
  /// On the request's thread, just before its range is logged.
  Request begin();
  void end(const Request& request, bool is_on_other_thread);

  void tick();
  /// For a program that is ending.
  void settle();
  [[nodiscard]] bool has_steps() const { return ended_ > 0; }

 private:
  void cut(std::int64_t end_ns);

  detail::Session* session_;
  LoopWatch* watch_;
  std::string name_;
  detail::Label label_ = detail::label_for(name_);
  detail::Clock clock_ = detail::Clock::calibrated();
  std::once_flag setup_ends_;
  std::atomic<std::int64_t> begun_{0};
  std::atomic<std::int64_t> ended_{0};
  std::atomic<std::int64_t> open_recorded_{0};
  std::atomic<bool> records_{true};  ///< False while a budget has no room.

  std::mutex mutex_;
  std::optional<detail::StepLog::Timed> slowest_;  ///< Of the recorded ones since the last cut.
  std::int64_t last_cut_ns_ = 0;
  std::int64_t last_end_ns_ = 0;
};

}  // namespace stepscope::injected
