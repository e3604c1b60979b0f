#include "files/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "files/output_file.h"
#include "files/run_layout.h"
#include "files/summary.h"
#include "profile/table.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

bool on_one_file_system(const fs::path& first, const fs::path& second) {
  struct stat first_status{};
  struct stat second_status{};
  return ::stat(first.c_str(), &first_status) == 0 && ::stat(second.c_str(), &second_status) == 0 &&
         first_status.st_dev == second_status.st_dev;
}

bool has_compiled_region(const Segments& segments) {
  return std::ranges::any_of(segments, [](const auto& segment) {
    return std::ranges::any_of(segment->runs, [](const EventRun& run) {
      return std::ranges::any_of(run.events, &Key::is_compiled_region, &EventRecord::key);
    });
  });
}

/// A file that only one process can hold, removed when it lets go.
class Reservation {
 public:
  explicit Reservation(fs::path path) : path_(std::move(path)) {
    const int descriptor = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno != EEXIST) {
      throw_write_error(path_.parent_path(), {errno, std::generic_category()});
    }
    held_ = descriptor >= 0;
    if (held_) {
      ::close(descriptor);
    }
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    if (held_) {
      ::unlink(path_.c_str());
    }
  }

  [[nodiscard]] bool held() const { return held_; }

 private:
  fs::path path_;
  bool held_;
};

}  // namespace

RunFolder::RunFolder(RunOutputOptions options, const ProfileData& start)
    : options_(std::move(options)),
      traces_folder_(options_.folder / kTracesFolder),
      run_(start.run) {
  make_folder(options_.folder);
  if (options_.with_traces) {
    make_traces_folder();
  }

  // The summary marks the name as used; the reservation covers the time until it is whole.
  const std::set<std::string> taken = workers_with_traces(traces_folder_);
  for (int attempt = 1;; ++attempt) {
    worker_ = numbered_name(options_.worker, attempt);
    const Reservation reservation(options_.folder / ("." + worker_ + ".tmp"));
    if (reservation.held() && !taken.contains(worker_) && !fs::exists(summary_path())) {
      mark_live();
      try {
        write_summary(start);
      } catch (...) {
        end_run();
        throw;
      }
      return;
    }
  }
}

void RunFolder::end_run() noexcept {
  if (live_lock_) {
    ::unlink(mailbox().live_path().c_str());
    live_lock_.reset();
  }
}

void RunFolder::write_summary(const ProfileData& data) {
  OutputFile file(summary_path(), {});
  detail::write_summary(sink_for(file), data, worker_);
  file.commit();
}

void RunFolder::write_trace(std::int64_t step, const Segments& segments,
                            std::shared_ptr<const Metadata> metadata,
                            std::int64_t unwritten_traces) {
  Losses losses{.unwritten_traces = unwritten_traces, .deleted_traces = deleted_traces_};
  for (const auto& segment : segments) {
    losses.dropped_events += segment->dropped_events;
    losses.cut_ranges += segment->cut_ranges;
  }
  std::vector<std::string> warnings = describe_losses(losses);
  if (has_compiled_region(segments)) {
    warnings.emplace_back(kFusionWarning);
  }
  if (!run_.unseen.empty()) {
    warnings.push_back(run_.unseen);
  }
  if (!trace_writer_) {
    shift_clock(run_, options_.clock_offset ? options_.clock_offset() : 0);
    trace_writer_.emplace(run_);
  }
  ChromeTraceWriter& writer = *trace_writer_;

  if (scratch_folder_.empty()) {
    make_traces_folder();
  }
  OutputFile file(trace_path(step), {.gzip = options_.gzip, .scratch_folder = scratch_folder_});
  writer.write(file, segments,
               {.losses = losses,
                .warnings = std::move(warnings),
                .metadata = std::move(metadata),
                .layers = segments.empty() ? nullptr : segments.back()->layers},
               device_activity_of(segments));
  const std::uint64_t bytes = file.commit();

  if (!traces_.empty() && traces_.back().step == step) {
    trace_bytes_ -= traces_.back().bytes;
    traces_.pop_back();
  }
  traces_.push_back({.step = step, .bytes = bytes});
  trace_bytes_ += bytes;
  delete_oldest_over_cap();
}

std::vector<fs::path> RunFolder::trace_paths(std::int64_t first_step) const {
  std::vector<fs::path> paths;
  for (const TraceFile& trace : traces_) {
    if (trace.step >= first_step) {
      paths.push_back(trace_path(trace.step));
    }
  }
  return paths;
}

fs::path RunFolder::summary_path() const {
  return options_.folder / (worker_ + std::string(kSummarySuffix));
}

fs::path RunFolder::trace_path(std::int64_t step) const {
  return traces_folder_ / trace_name(worker_, step, options_.gzip);
}

void RunFolder::make_traces_folder() {
  make_folder(traces_folder_);
  // Other tools read every file under traces/, so half-written ones are kept out of it.
  scratch_folder_ =
      on_one_file_system(options_.folder, traces_folder_) ? options_.folder : traces_folder_;
}

void RunFolder::mark_live() {
  const int descriptor =
      ::open(mailbox().live_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) {
    throw_write_error(options_.folder, {errno, std::generic_category()});
  }
  live_lock_.emplace(descriptor);
}

void RunFolder::delete_oldest_over_cap() {
  // Small traces would use up the disk's inodes, and our list of them memory, long before the cap.
  constexpr std::size_t kMostTraces = 100'000;
  while (trace_bytes_ > options_.max_disk_bytes || traces_.size() > kMostTraces) {
    std::error_code already_moved_away;
    fs::remove(trace_path(traces_.front().step), already_moved_away);
    trace_bytes_ -= traces_.front().bytes;
    traces_.pop_front();
    ++deleted_traces_;
  }
}

}  // namespace stepscope::detail
