#include "cli/live_folder.h"

#include <system_error>

#include "base/live_lock.h"
#include "formats/flight/layout.h"
#include "run_folder/mailbox.h"
#include "run_folder/run_layout.h"

namespace stepscope::cli {

std::map<std::string, WorkerFiles> workers_in(const std::filesystem::path& folder) {
  std::map<std::string, WorkerFiles> workers;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (const std::string worker = detail::worker_of_summary(entry); !worker.empty()) {
      WorkerFiles& files = workers[worker];
      files.summary = entry;
      files.writer = detail::writer_of(folder, worker);
      files.profiler_runs = detail::is_live(detail::Mailbox(folder, files.writer).live_path());
    } else if (entry.path().extension() == detail::kFlightSuffix) {
      WorkerFiles& files = workers[entry.path().stem()];
      files.ring = entry;
      files.recorder_runs = detail::is_live(entry);
    }
  }
  if (error) {
    throw std::system_error(error, "cannot read the run folder " + folder.string());
  }
  return workers;
}

}  // namespace stepscope::cli
