#include "run_folder/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/output_file.h"
#include "formats/summary/summary_writer.h"
#include "run_folder/run_layout.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

bool on_one_file_system(const fs::path& first, const fs::path& second) {
  struct stat first_status{};
  struct stat second_status{};
  return ::stat(first.c_str(), &first_status) == 0 && ::stat(second.c_str(), &second_status) == 0 &&
         first_status.st_dev == second_status.st_dev;
}

bool has_key_in(const Segments& segments, const auto& matches) {
  return std::ranges::any_of(segments, [&](const auto& segment) {
    return std::ranges::any_of(segment->runs, [&](const EventRun& run) {
      return std::ranges::any_of(run.events, matches, &EventRecord::key);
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

RunFolder::RunFolder(RunOutputOptions options, RunInfo run)
    : options_(std::move(options)),
      traces_folder_(options_.folder / kTracesFolder),
      run_(std::move(run)),
      traces_({.bytes = options_.max_disk_bytes}) {}

void RunFolder::make() {
  const bool needs_traces_folder = options_.with_traces || !scratch_folder_.empty();
  std::error_code missing;
  if (!is_marked_live() || (needs_traces_folder && !fs::is_directory(traces_folder_, missing))) {
    constexpr int kChecks = 4;
    checks_for_lost_traces_ = kChecks;
    make_folder(options_.folder);
    if (needs_traces_folder) {
      make_traces_folder();
    }
    if (!is_marked_live()) {
      live_lock_.reset();
      still_has_its_name() ? mark_live() : take_name();
    }
  }
  if (live_lock_) {
    live_lock_->renew();
  }
  if (checks_for_lost_traces_ > 0) {
    --checks_for_lost_traces_;
    forget_lost_traces();
  }
}

void RunFolder::end_run() noexcept {
  if (is_marked_live()) {
    ::unlink(mailbox().live_path().c_str());
  }
  live_lock_.reset();
}

void RunFolder::set_gpu(std::string name, bool is_recorded) {
  run_.gpu = std::move(name);
  run_.records_device = is_recorded;
}

void RunFolder::write_summary(const ProfileData& data) {
  save_summary(summary_path(), data, worker_);
  summary_written_ = summary_stamp();
}

void RunFolder::write_summary(std::string_view text) {
  save_summary(summary_path(), text);
  summary_written_ = summary_stamp();
}

void RunFolder::remove_summary() {
  if (std::exchange(summary_written_, std::nullopt)) {
    std::error_code gone_already;
    fs::remove(summary_path(), gone_already);
  }
}

bool RunFolder::has_lost_summary() const {
  std::error_code unknown;
  return summary_written_ && !fs::exists(summary_path(), unknown);
}

void RunFolder::write_trace(const PendingTrace& trace, std::int64_t unwritten_traces) {
  const Segments& segments = trace.segments;
  Losses losses{.unwritten_traces = unwritten_traces,
                .deleted_traces = traces_.deleted_over_limit()};
  for (const auto& segment : segments) {
    losses.dropped_events += segment->dropped_events;
    losses.cut_ranges += segment->cut_ranges;
  }
  std::vector<std::string> warnings = describe_losses(losses);
  if (hides_fused_kernels([&](auto matches) { return has_key_in(segments, matches); })) {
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
  writer.run().gpu = run_.gpu;
  writer.run().records_device = run_.records_device;

  if (scratch_folder_.empty()) {
    make_traces_folder();
  }
  const std::int64_t step = trace.step.value_or(0);
  OutputFile file(trace_path(step),
                  {.compression = options_.gzip ? Compression::gzip : Compression::none,
                   .scratch_folder = scratch_folder_,
                   .keeps_disk_reserve = true});
  writer.write(file, segments,
               {.losses = losses,
                .warnings = std::move(warnings),
                .metadata = trace.metadata,
                .layers = segments.empty() ? nullptr : segments.back()->layers,
                .names_run = true,
                .is_thinned = trace.follows_thinning || traces_.has_thinned()},
               device_activity_of(segments));
  const TraceFile written{
      .reason = trace.reason, .step_time_ns = trace.step_time_ns, .bytes = file.commit()};
  for (const std::int64_t surplus : traces_.add(step, written)) {
    std::error_code already_moved_away;
    fs::remove(trace_path(surplus), already_moved_away);
  }
}

std::vector<fs::path> RunFolder::trace_paths(std::int64_t first_step) const {
  std::vector<fs::path> paths;
  for (const std::int64_t step : traces_.steps_from(first_step)) {
    paths.push_back(trace_path(step));
  }
  return paths;
}

fs::path RunFolder::summary_path() const {
  return options_.folder / summary_name(worker_);
}

fs::path RunFolder::trace_path(std::int64_t step) const {
  return traces_folder_ / trace_name(worker_, step, options_.gzip);
}

RunFolder::Stamp RunFolder::summary_stamp() const {
  return {fs::last_write_time(summary_path()), fs::file_size(summary_path())};
}

bool RunFolder::is_marked_live() const {
  return live_lock_ && live_lock_->is_at(mailbox().live_path());
}

/// Another run may have taken it since the folder was deleted.
bool RunFolder::still_has_its_name() const {
  return !worker_.empty() && !is_live(mailbox().live_path()) &&
         (!fs::exists(summary_path()) || summary_stamp() == summary_written_);
}

void RunFolder::take_name() {
  // A summary or a locked file marks a name as used; the reservation covers the time until then.
  const std::set<std::string> taken = workers_with_traces(traces_folder_);
  for (int attempt = 1;; ++attempt) {
    const std::string name = numbered_name(options_.worker, attempt);
    const Reservation reservation(options_.folder / ("." + name + ".tmp"));
    if (reservation.held() && !taken.contains(name) &&
        !is_live(Mailbox(options_.folder, name).live_path()) &&
        !fs::exists(options_.folder / summary_name(name))) {
      worker_ = name;
      mark_live();
      return;
    }
  }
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

void RunFolder::forget_lost_traces() {
  for (const std::int64_t step : traces_.steps_from(0)) {
    if (!fs::exists(trace_path(step))) {
      traces_.remove(step);
      ++lost_traces_;
    }
  }
}

}  // namespace stepscope::detail
