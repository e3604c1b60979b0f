#include "run_folder/run_layout.h"

#include <algorithm>

#include "run_folder/mailbox.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTraceSuffix = ".pt.trace.json";

}  // namespace

std::string summary_name(const std::string& worker) {
  return worker + std::string(kSummarySuffix);
}

std::string worker_of_summary(const fs::path& summary) {
  const std::string name = summary.filename();
  return name.ends_with(kSummarySuffix) ? name.substr(0, name.size() - kSummarySuffix.size()) : "";
}

std::string writer_of(const fs::path& folder, const std::string& worker) {
  const std::string saver = worker.substr(0, worker.rfind(kSentRankMark));
  std::error_code unknown;
  const bool was_sent = !fs::exists(Mailbox(folder, worker).live_path(), unknown) &&
                        fs::exists(folder / summary_name(saver), unknown);
  return was_sent ? saver : worker;
}

std::string trace_name(const std::string& worker, std::int64_t step, bool gzip) {
  return worker + "." + std::to_string(step) + kTraceSuffix + (gzip ? ".gz" : "");
}

std::string worker_of_trace(const fs::path& trace) {
  const std::string name = trace.filename();
  const std::string worker_and_step = name.substr(0, name.rfind(kTraceSuffix));
  return worker_and_step.substr(0, worker_and_step.rfind('.'));
}

bool is_named_like_a_run_file(const fs::path& path) {
  const std::string name = path.filename();
  return name.ends_with(kSummarySuffix) || name.find(kTraceSuffix) != std::string::npos;
}

std::set<std::string> workers_with_traces(const fs::path& folder) {
  std::set<std::string> workers;
  for (const fs::path& trace : files_in(folder)) {
    workers.insert(worker_of_trace(trace));
  }
  return workers;
}

}  // namespace stepscope::detail
