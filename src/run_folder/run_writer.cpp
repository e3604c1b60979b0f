#include "run_folder/run_writer.h"

#include <algorithm>
#include <utility>

#include "base/background_thread.h"
#include "formats/summary/summary_writer.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {

RunWriter::RunWriter(const RunOutputOptions& options, const RunInfo& run)
    : command_(options.command),
      wanted_worker_(options.worker),
      has_events_(run.has_events),
      folder_(options, run) {}

void RunWriter::tick() {
  if (!is_closed_ && attempt([&] { folder_.make(); })) {
    changes_ += folder_.has_lost_summary() ? 1 : 0;
    write_waiting();
    take_request();
  }
  other_cpu_ns_ = thread_cpu_ns() - traces_cpu_ns_;
}

void RunWriter::write_new_summary() {
  std::unique_lock lock(summary_mutex_);
  const PendingSummary pending = std::exchange(new_summary_, {});
  lock.unlock();
  if (pending.valid() && pending.get()) {
    write_summary(pending.get());
  }
}

void RunWriter::write_summary(std::shared_ptr<const ProfileData> summary) {
  const std::string worker = folder_.worker().empty() ? wanted_worker_ : folder_.worker();
  const std::optional<std::string> text = copy_for_command(*summary, worker);
  // Tried even while paused, since it may be only a trace that cannot be written.
  const bool is_written = attempt([&] {
    folder_.make();
    if (text && worker == folder_.worker()) {
      folder_.write_summary(*text);  // Making the text is most of a summary's cost.
    } else {
      folder_.write_summary(*summary);
    }
  });
  unwritten_summary_ = is_written ? nullptr : std::move(summary);
  other_cpu_ns_ = thread_cpu_ns() - traces_cpu_ns_;
}

void RunWriter::remove_summary() {
  unwritten_summary_.reset();
  folder_.remove_summary();
}

void RunWriter::write_trace(PendingTrace trace) {
  write_new_summary();
  // A step's trace comes again when validation has joined it, and the older must not replace it.
  const auto older = std::ranges::find(unwritten_traces_, trace.step, &PendingTrace::step);
  if (older != unwritten_traces_.end()) {
    queued_bytes -= older->bytes;
    unwritten_traces_.erase(older);
  }
  unwritten_traces_.push_back(std::move(trace));
  if (!pause_.is_paused()) {
    write_first_trace();
  }
}

void RunWriter::answer(std::int64_t first_step, std::string problem) {
  unsent_answer_ = {.first_step = first_step, .problem = std::move(problem)};
  if (!pause_.is_paused()) {
    send_answer();
  }
}

std::exception_ptr RunWriter::close(std::optional<ProfileData> summary) {
  const bool has_folder = attempt([&] { folder_.make(); });
  for (std::size_t left = unwritten_traces_.size(); has_folder && left > 0; --left) {
    write_first_trace();
  }
  if (has_folder && unwritten_traces_.empty()) {
    pause_.resume();
  }
  send_answer();
  skipped_traces += std::ssize(unwritten_traces_);
  const bool has_all_traces = std::exchange(unwritten_traces_, {}).empty();
  if (summary) {
    report_to(*summary);
    write_summary(std::make_shared<const ProfileData>(*std::move(summary)));
  }
  folder_.end_run();
  is_closed_ = true;
  const bool has_summary = std::exchange(unwritten_summary_, nullptr) == nullptr;
  return has_all_traces && has_summary ? nullptr : pause_.failure();
}

void RunWriter::set_summary(PendingSummary summary) {
  const std::scoped_lock lock(summary_mutex_);
  std::swap(new_summary_, summary);
}

void RunWriter::report_to(ProfileData& data) const {
  data.losses.unwritten_traces = skipped_traces + lost_traces_;
  data.losses.deleted_traces = deleted_traces_;
  data.is_thinned = data.is_thinned || has_thinned_;
  if (const std::int64_t lost = lost_traces_; lost > 0) {
    data.notices.push_back("the traces not written include " + std::to_string(lost) +
                           " that vanished when the folder was deleted");
  }
  if (std::optional<std::string> cause = pause_.cause()) {
    data.notices.push_back(*std::move(cause));
  }
}

std::int64_t RunWriter::revision() const {
  return changes_ + skipped_traces + lost_traces_ + deleted_traces_;
}

WritingCost RunWriter::cost() const {
  const std::int64_t traces_ns = traces_cpu_ns_;
  return {.total_ns = traces_ns + other_cpu_ns_, .traces_ns = traces_ns};
}

bool RunWriter::attempt(const std::function<void()>& write) {
  const bool succeeded = pause_.attempt(write);
  lost_traces_ = folder_.lost_traces();
  deleted_traces_ = folder_.traces().deleted_over_limit();
  has_thinned_ = folder_.traces().has_thinned();
  return succeeded;
}

void RunWriter::write_waiting() {
  if (unwritten_summary_ && attempt([&] { folder_.write_summary(*unwritten_summary_); })) {
    unwritten_summary_.reset();
  }
  while (!unwritten_traces_.empty() && write_first_trace()) {
    write_new_summary();  // A long backlog must not hold it up.
  }
  send_answer();
  if (pause_.is_paused() && !unwritten_summary_ && unwritten_traces_.empty() && !unsent_answer_) {
    pause_.resume();
    ++changes_;
  }
}

/// One that fails goes to the back, so that a trace that can never be written blocks no other.
bool RunWriter::write_first_trace() {
  const std::int64_t start_ns = thread_cpu_ns();
  PendingTrace trace = std::move(unwritten_traces_.front());
  unwritten_traces_.pop_front();
  const bool is_written =
      attempt([&] { folder_.write_trace(trace, skipped_traces + lost_traces_); });
  if (is_written) {
    queued_bytes -= trace.bytes;
  } else {
    unwritten_traces_.push_back(std::move(trace));
  }
  traces_cpu_ns_ += thread_cpu_ns() - start_ns;
  return is_written;
}

std::optional<std::string> RunWriter::copy_for_command(const ProfileData& summary,
                                                       const std::string& worker) const {
  if (!command_) {
    return std::nullopt;
  }
  std::optional<std::string> text;
  for (const std::filesystem::path& scratch : command_->scratch_folders) {
    try {
      text = text ? std::move(text) : summary_text(summary, worker);
      save_summary(scratch / summary_name(worker), *text);
      break;
    } catch (const std::exception&) {
      continue;  // The next may have room, and the run folder is written anyway.
    }
  }
  return text;
}

void RunWriter::take_request() {
  if (request_id_) {
    return;
  }
  attempt([&] {
    if (const std::optional<TraceRequest> request = folder_.mailbox().take_request()) {
      request_id_ = request->id;
      if (!has_events_ || request->steps == 0) {
        answer(INT64_MAX, has_events_ ? "the request could not be read"
                                      : "it keeps no events, because max_event_bytes is 0");
      } else {
        requested_steps = request->steps;
      }
    }
  });
}

void RunWriter::send_answer() {
  if (!unsent_answer_) {
    return;
  }
  const Answer answer = *unsent_answer_;
  attempt([&] {
    const bool is_short = std::ranges::any_of(unwritten_traces_, [&](const PendingTrace& trace) {
      return trace.step >= answer.first_step;
    });
    TraceReply reply{.id = request_id_.value_or(""),
                     .problem = is_short ? pause_.cause().value_or("") : answer.problem};
    for (const std::filesystem::path& path : folder_.trace_paths(answer.first_step)) {
      reply.files.push_back(path.filename());
    }
    folder_.mailbox().reply(reply);
    request_id_.reset();
    unsent_answer_.reset();
  });
}

}  // namespace stepscope::detail
