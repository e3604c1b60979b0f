#include <stepscope/require.h>
#include <stepscope/text.h>

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <stdexcept>

#include "analysis/hangs/verdict.h"
#include "analysis/hangs/worker_text.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/folder_runs.h"
#include "cli/terminal.h"
#include "flight/incident_file.h"
#include "flight/wording.h"
#include "run_folder/flight_files.h"
#include "run_folder/statuses.h"
#include "tables/grid.h"
#include "tables/table.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

struct RecoverArguments {
  std::string path;
  std::optional<std::int64_t> steps;
  std::optional<std::string> folder;
  std::optional<std::int64_t> run;
};

std::string fate_of(const detail::FlightLog& log, const detail::WorkerStatus* status) {
  const std::string step = std::to_string(log.last_step());
  std::string when = "before its first step";
  // Under `stepscope run`, the ring learns of a step's end only some time after it.
  if (status != nullptr && !status->run.command_id.empty()) {
    when = spoken_position(*status);
  } else if (!log.steps.empty()) {
    when = (log.steps.back().event.is_open ? "in step " : "after step ") + step;
  }
  const char* fate = log.is_live ? " was still running, " : " died ";
  if (status != nullptr && status->fate == detail::Fate::finished) {
    fate = " finished ";
  } else if (status != nullptr && status->stall && log.is_live) {
    fate = " was stalled ";
  }
  return "Process " + std::to_string(log.run.pid) + " on " + printable(log.run.host) +
         (log.run.world_size > 1 ? ", rank " + std::to_string(log.run.rank) + "," : "") + fate +
         when + ".";
}

/// Writes a ring's last steps. Returns the text that says so.
std::string recover(const fs::path& file, const detail::WorkerStatus* status,
                    const RecoverArguments& arguments, std::vector<std::string>& warnings) {
  const detail::FlightLog log = detail::read_flight(file, {.steps = arguments.steps});
  std::string reason = fate_of(log, status);
  std::string text = printable(file.stem().string()) + ": " + reason + "\n";
  for (const std::string& sentence : detail::what_was_running(log)) {
    reason += " " + sentence;
    text += "  " + sentence + "\n";
  }
  warnings = log.warnings;
  if (log.threads.empty()) {
    return text + "  It holds no step or operator.\n";
  }
  detail::IncidentStacks stacks;
  if (status != nullptr) {
    stacks = {.location = status->place().line, .threads = status->threads};
  }
  const fs::path saved = detail::save_recovery(
      log, reason,
      {.run_folder = arguments.folder.value_or(file.parent_path()), .worker = file.stem()}, stacks);
  return text + "  Wrote " + detail::counted(std::ssize(log.steps), "step") + " to " +
         printable(saved.string()) + "\n";
}

/// What there is to recover.
struct Remains {
  std::vector<fs::path> rings{};
  detail::WorkerStatuses workers{};
  bool is_one_job = false;
};

/// Has the live ones among them say where they are now.
void refresh(const fs::path& folder, detail::WorkerStatuses& workers) {
  if (!ask_for_stacks(folder, workers)) {
    return;
  }
  std::vector<std::string> told_already;
  for (detail::WorkerStatus& fresh : detail::read_statuses(folder, told_already)) {
    const auto old = std::ranges::find(workers, fresh.worker, &detail::WorkerStatus::worker);
    if (old != workers.end()) {
      *old = std::move(fresh);
    }
  }
}

Remains remains_of_file(const RecoverArguments& arguments) {
  if (arguments.run) {
    throw std::invalid_argument("--run is for a folder, and " + arguments.path + " is none");
  }
  const fs::path file = fs::absolute(arguments.path);
  std::vector<std::string> of_others;
  Remains remains{.rings = {arguments.path},
                  .workers = detail::read_statuses(file.parent_path(), of_others)};
  std::erase_if(remains.workers,
                [&](const detail::WorkerStatus& each) { return each.worker != file.stem(); });
  refresh(file.parent_path(), remains.workers);
  return remains;
}

Remains remains_of_folder(const RecoverArguments& arguments) {
  FolderRun run = FolderRuns(arguments.path, arguments.run).read();
  Remains remains{.workers = std::move(run.flights.statuses),
                  .is_one_job = run.status.number.has_value()};
  std::ranges::copy(std::views::keys(run.flights.unreadable_rings),
                    std::back_inserter(remains.rings));
  std::ranges::transform(run.flights.rings, std::back_inserter(remains.rings),
                         &detail::FlightFiles::Ring::path);
  print_warnings(run.flights.warnings);
  if (remains.rings.empty() && !find_verdict(remains.workers)) {
    const bool others_have = !detail::flight_files_in(arguments.path).empty();
    throw std::invalid_argument(
        (others_have ? "run " + std::to_string(run.status.number.value_or(0)) + " of " +
                           std::to_string(run.status.count) + " in "
                     : "") +
        arguments.path + " has no flight file: the run ended cleanly, or had no flight recorder" +
        (others_have ? "; --run all recovers the other runs" : ""));
  }
  for (const std::string& line : detail::headline_text(run.status)) {
    print_data(line + '\n');
  }
  refresh(arguments.path, remains.workers);
  return remains;
}

int run_recover(const RecoverArguments& arguments) {
  require_at_least("--steps", arguments.steps.value_or(1), 1);
  const Remains remains =
      fs::is_directory(arguments.path) ? remains_of_folder(arguments) : remains_of_file(arguments);
  const std::optional<Finding> verdict =
      remains.is_one_job ? find_verdict(remains.workers) : std::nullopt;
  if (verdict) {
    print_data(detail::wrapped(verdict->id + ": " + verdict->message,
                               static_cast<std::size_t>(
                                   output_width(std::nullopt, "text").value_or(INT32_MAX))) +
               '\n');
  }
  std::map<std::string, const detail::WorkerStatus*> statuses;
  for (const detail::WorkerStatus& worker : remains.workers) {
    statuses[worker.worker] = &worker;
  }
  struct Outcome {
    std::string text;
    std::vector<std::string> warnings;
    std::string failure;
    bool is_blamed = false;
  };
  std::vector<Outcome> outcomes(remains.rings.size());
  detail::run_in_parallel(outcomes.size(), [&](std::size_t index, std::size_t /*worker*/) {
    const auto found = statuses.find(remains.rings[index].stem());
    const detail::WorkerStatus* status = found != statuses.end() ? found->second : nullptr;
    Outcome& outcome = outcomes[index];
    outcome.is_blamed = verdict && status != nullptr &&
                        std::ranges::binary_search(verdict->ranks, status->run.rank);
    try {
      outcome.text = recover(remains.rings[index], status, arguments, outcome.warnings);
    } catch (const std::exception& error) {  // The other ranks' files may be sound.
      outcome.failure = error.what();
    }
  });
  std::ranges::stable_partition(outcomes, &Outcome::is_blamed);
  constexpr std::int64_t kMostShown = 8;
  std::int64_t recovered = 0;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.failure.empty()) {
      print_message(outcome.failure);
    } else if (++recovered <= kMostShown) {
      print_data(outcome.text);
    }
    print_warnings(outcome.warnings);
  }
  if (recovered > kMostShown) {
    print_data("The steps of " + detail::counted(recovered - kMostShown, "more worker") +
               " are beside those.\n");
  }
  print_data(stacks_text(remains.workers));
  return recovered == std::ssize(outcomes) ? kDone : kBadUsageOrInput;
}

}  // namespace

void add_recover(Command program) {
  const auto arguments = std::make_shared<RecoverArguments>();
  program
      .add("recover",
           "Say where a hung, dead or live job is, print its stacks, and write its last steps",
           "$ stepscope recover profile\n"
           "$ stepscope recover profile/node3_4711.flight --steps 100")
      .required("DIR", arguments->path, "A run folder, or one of its flight files")
      .run_option(arguments->run)
      .option("--steps N", arguments->steps,
              "How many to write. The default is as many as an incident has")
      .option("-o,--output-dir DIR", arguments->folder,
              "Write under this folder's incidents/, and not the run's own")
      .on_run([arguments] { return run_recover(*arguments); });
}

}  // namespace stepscope::cli
