#include "cli/run_results.h"

#include <stepscope/load.h>

#include <chrono>
#include <map>
#include <vector>

#include "analysis/hangs/verdict.h"
#include "base/run_protocol.h"
#include "formats/flight/status.h"
#include "formats/flight/wait_status.h"
#include "formats/summary/summary_writer.h"
#include "run_folder/run_layout.h"
#include "run_folder/statuses.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;
using detail::kSummarySuffix;

std::vector<fs::path> wanted_files_in(const fs::path& folder, const auto& is_wanted) {
  std::vector<fs::path> files = detail::files_in(folder);
  std::erase_if(files, [&](const fs::path& file) { return !is_wanted(file.filename().string()); });
  return files;
}

void remove_process(const fs::path& summary) {
  std::string prefix = summary.filename();
  prefix.resize(prefix.size() - kSummarySuffix.size() + 1);
  const auto is_own = [&](const std::string& name) { return name.starts_with(prefix); };
  for (const fs::path& folder :
       {summary.parent_path(), summary.parent_path() / detail::kTracesFolder}) {
    for (const fs::path& file : wanted_files_in(folder, is_own)) {
      fs::remove(file);
    }
  }
}

/// 0 if it cannot be read.
std::int64_t taken_at(const fs::path& summary) {
  try {
    return load(summary, {.with_events = false}).data().as_of_ns;
  } catch (const std::exception&) {
    return 0;
  }
}

/// Those of the command's processes, and of their job's ranks on other hosts.
detail::WorkerStatuses statuses_of_command(const fs::path& folder, const std::string& id) {
  return detail::statuses_of_run(folder,
                                 [&](const detail::RunInfo& run) { return run.command_id == id; });
}

bool is_worth_keeping(const fs::path& summary, bool needs_steps) {
  const Profile profile = load(summary);
  // Under a budget, a short run may have timed steps and recorded none.
  return profile.recorded_steps() > 0 || profile.step_history().steps > 0 ||
         (!needs_steps && !profile.key_averages().empty());
}

}  // namespace

RunResults gather_results(const fs::path& folder, const Injection& injection) {
  const detail::RunCommand& command = injection.command();
  const auto is_own_summary = [&](const std::string& name) {
    return name.ends_with(kSummarySuffix) && name.find("_" + command.id) != std::string::npos;
  };
  std::map<fs::path, fs::path> latest;  // By file name.
  for (const fs::path& scratch : command.scratch_folders) {
    for (const fs::path& copy : wanted_files_in(scratch, is_own_summary)) {
      fs::path& best = latest.try_emplace(copy.filename(), copy).first->second;
      best = fs::last_write_time(copy) > fs::last_write_time(best) ? copy : best;
    }
  }
  for (const fs::path& summary : wanted_files_in(folder, is_own_summary)) {
    fs::path& best = latest.try_emplace(summary.filename(), summary).first->second;
    best = taken_at(summary) >= taken_at(best) ? summary : best;
  }

  // The reader takes a folder, so it is given one with links to this run's summaries alone.
  const fs::path links = command.scratch_folders.back() / "summaries";
  fs::create_directories(links);
  RunResults results;
  const bool has_steps = injection.has_note(injected::kSteppedNote);
  for (const auto& [name, summary] : latest) {
    if (is_worth_keeping(summary, has_steps)) {
      fs::create_symlink(summary, links / name);
      results.is_saved = results.is_saved && summary == folder / name;
    } else {
      remove_process(folder / name);
    }
  }
  detail::WorkerStatuses workers = statuses_of_command(folder, command.id);
  if (fs::is_empty(links) && !find_verdict(workers)) {
    return results;
  }
  fs::create_directory(links / detail::kIncidentsFolder);  // So that it may have no summary.
  detail::ProfileData data = load(links, {.with_events = false, .allows_empty = true}).data();
  data.folder = folder;
  if (data.run.command_id.empty()) {
    data.run.start_ns = workers.front().run.start_ns;
  }
  if (!workers.empty()) {
    data.workers = std::make_shared<const detail::WorkerStatuses>(std::move(workers));
  }
  results.profile = Profile(std::make_shared<const detail::ProfileData>(std::move(data)));
  return results;
}

void settle_flight_files(const fs::path& folder, const Injection& injection, pid_t child,
                         Ending ending) {
  const detail::RunCommand& command = injection.command();
  injected::note_wait_status(
      (command.scratch_folders.front() / injected::ring_note_of(child).data()).c_str(),
      ending.wait_status);
  const detail::WorkerStatuses workers = statuses_of_command(folder, command.id);
  const auto has_finished = [](const detail::WorkerStatus& worker) {
    return worker.fate == detail::Fate::finished;
  };
  // A rank that has finished may be the one that others wait for, on this host or another.
  if (!std::ranges::all_of(workers, has_finished)) {
    return;
  }
  for (const detail::WorkerStatus& worker : workers) {
    for (const std::string_view suffix : {detail::kFlightSuffix, detail::kStatusSuffix}) {
      std::error_code already_gone;
      fs::remove(folder / (worker.worker + std::string(suffix)), already_gone);
    }
  }
}

void mark_empty_run(const fs::path& folder, const Injection& injection, Ending ending) {
  const auto is_summary = [](const std::string& name) { return name.ends_with(kSummarySuffix); };
  if (wanted_files_in(folder, is_summary).empty()) {
    return;
  }
  const std::string worker = "empty_" + injection.command().id;
  const std::int64_t now_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  detail::ProfileData empty;
  empty.run = {.engine = "native", .start_ns = now_ns, .command_id = injection.command().id};
  empty.as_of_ns = now_ns;
  empty.why_empty = "nothing was recorded: " + why_nothing_was_recorded(injection, ending);
  empty.status.state = ending.status == 0 ? RunState::finished : RunState::died;
  detail::save_summary(folder / detail::summary_name(worker), empty, worker);
}

std::string why_nothing_was_recorded(const Injection& injection, Ending ending) {
  if (injection.has_note(injected::kRefusedNote)) {
    return "the program could not be profiled, for the reason above";
  }
  if (injection.has_note(injected::kReplacedNote)) {
    return "the program's own profiler took over before a step ended";
  }
  if (injection.has_note(injected::kSteppedNote)) {
    return "the program died before a summary was saved, or no disk had room for one";
  }
  if (injection.has_note(injected::kStartedNote)) {
    return ending.signal != 0
               ? "the program was killed before it ran an operator, or just after"
               : "the program loaded LibTorch, but either ran no operator or ended at once without "
                 "its exit handlers";
  }
  if (injection.has_note(injected::kLateNote)) {
    return "LibTorch was loaded, but ran no operator, or was loaded unseen: with RTLD_DEEPBIND, or "
           "by a Python that ignores PYTHONPATH, as with -I, -E or -S";
  }
  return "no process was seen to load LibTorch as a shared library";
}

}  // namespace stepscope::cli
