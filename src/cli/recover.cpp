#include <stepscope/require.h>
#include <stepscope/text.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "base/text.h"
#include "cli/command.h"
#include "cli/folder_runs.h"
#include "cli/terminal.h"
#include "flight/incident_file.h"
#include "flight/wording.h"
#include "run_folder/flight_files.h"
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

std::string fate_of(const detail::FlightLog& log) {
  const std::string step = std::to_string(log.last_step());
  std::string when = "before its first step";
  if (!log.steps.empty()) {
    when = (log.steps.back().event.is_open ? "in step " : "after step ") + step;
  }
  return "Process " + std::to_string(log.run.pid) + " on " + printable(log.run.host) +
         (log.is_live ? " was still running, " : " died ") + when + ".";
}

void recover(const fs::path& file, const RecoverArguments& arguments) {
  const detail::FlightLog log = detail::read_flight(file, {.steps = arguments.steps});
  std::string reason = fate_of(log);
  std::string text = printable(file.stem().string()) + ": " + reason + "\n";
  for (const std::string& sentence : detail::what_was_running(log)) {
    reason += " " + sentence;
    text += "  " + sentence + "\n";
  }
  print_data(text);
  print_warnings(log.warnings);
  if (log.threads.empty()) {
    print_data("  It holds no step or operator.\n");
    return;
  }
  const fs::path saved = detail::save_recovery(
      log, reason,
      {.run_folder = arguments.folder.value_or(file.parent_path()), .worker = file.stem()});
  print_data("  Wrote " + detail::counted(std::ssize(log.steps), "step") + " to " +
             printable(saved.string()) + "\n");
}

std::vector<fs::path> flight_files_of(const RecoverArguments& arguments) {
  if (!fs::is_directory(arguments.path)) {
    if (arguments.run) {
      throw std::invalid_argument("--run is for a folder, and " + arguments.path + " is none");
    }
    return {arguments.path};
  }
  const FolderRun run = FolderRuns(arguments.path, arguments.run).read();
  std::vector<fs::path> files = run.unreadable_rings;
  std::ranges::transform(run.rings, std::back_inserter(files), &FolderRun::Ring::path);
  if (files.empty()) {
    const bool others_have = !detail::flight_files_in(arguments.path).empty();
    throw std::invalid_argument(
        (others_have ? "run " + std::to_string(run.status.number.value_or(0)) + " of " +
                           std::to_string(run.status.count) + " in "
                     : "") +
        arguments.path +
        " has no flight file: the run ended cleanly, or had no FlightRecorderHook" +
        (others_have ? "; --run all recovers the other runs" : ""));
  }
  for (const std::string& line : detail::headline_text(run.status)) {
    print_data(line + '\n');
  }
  return files;
}

int run_recover(const RecoverArguments& arguments) {
  require_at_least("--steps", arguments.steps.value_or(1), 1);
  const std::vector<fs::path> files = flight_files_of(arguments);
  int status = kDone;
  for (const fs::path& file : files) {
    try {
      recover(file, arguments);
    } catch (const std::exception& error) {  // The other ranks' files may be sound.
      print_message(error.what());
      status = kBadUsageOrInput;
    }
  }
  return status;
}

}  // namespace

void add_recover(Command program) {
  const auto arguments = std::make_shared<RecoverArguments>();
  program
      .add("recover", "Write the last steps of a killed or hung run, and say what was running",
           "$ stepscope recover profile\n"
           "$ stepscope recover profile/node3_4711.flight --steps 100")
      .required("DIR", arguments->path, "A flight recorder's folder, or one of its flight files")
      .run_option(arguments->run)
      .option("--steps N", arguments->steps,
              "How many to write. The default is as many as an incident has")
      .option("-o,--output-dir DIR", arguments->folder,
              "Write under this folder's incidents/, and not the run's own")
      .on_run([arguments] { return run_recover(*arguments); });
}

}  // namespace stepscope::cli
