#include <stepscope/require.h>
#include <stepscope/text.h>

#include <algorithm>
#include <memory>
#include <random>
#include <ranges>
#include <stdexcept>

#include "base/live_lock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/interrupts.h"
#include "cli/live_folder.h"
#include "cli/terminal.h"
#include "flight/flight_log.h"
#include "run_folder/mailbox.h"
#include "run_folder/run_layout.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

struct CaptureArguments {
  std::string folder;
  std::optional<std::int64_t> steps;
  double timeout = 600;
};

/// Requests to a job's profilers. Those that are not taken up are withdrawn.
class Requests {
 public:
  explicit Requests(fs::path folder) : folder_(std::move(folder)) {}
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  ~Requests() {
    for (const std::string& worker : waiting_) {
      std::ignore = mailbox(worker).withdraw(id_);
    }
  }

  void send(const std::string& worker, std::int64_t steps) {
    if (mailbox(worker).send({.id = id_, .steps = steps})) {
      waiting_.push_back(worker);
    } else {
      complain(worker, "another capture is waiting for it");
    }
  }

  /// True once no answer is due.
  bool collect() {
    std::erase_if(waiting_, [this](const std::string& worker) { return is_settled(worker); });
    return waiting_.empty();
  }

  void give_up() {
    for (const std::string& worker : waiting_) {
      complain(worker,
               "its steps did not end within --timeout; if it has a flight recorder, stepscope "
               "recover shows where it is");
    }
  }

  [[nodiscard]] int status() const { return status_; }

 private:
  [[nodiscard]] detail::Mailbox mailbox(const std::string& worker) const {
    return {folder_, worker};
  }

  void complain(const std::string& worker, const std::string& problem) {
    print_message("no trace from " + worker + ": " + problem);
    status_ = kBadUsageOrInput;
  }

  bool is_settled(const std::string& worker) {
    const bool was_live = detail::is_live(mailbox(worker).live_path());  // It answers, then ends.
    const std::optional<detail::TraceReply> reply = mailbox(worker).take_reply(id_);
    if (!reply) {
      if (!was_live) {
        std::ignore = mailbox(worker).withdraw(id_);
        complain(worker, "it ended without an answer");
      }
      return !was_live;
    }
    for (const std::string& file : reply->files) {
      print_data(printable((folder_ / detail::kTracesFolder / file).string()) + "\n");
    }
    if (reply->files.empty()) {
      complain(worker, reply->problem.empty() ? "it recorded no step" : reply->problem);
    } else if (!reply->problem.empty()) {
      print_warnings({worker + " gave fewer steps: " + reply->problem});
    }
    return true;
  }

  fs::path folder_;
  std::string id_ = std::to_string(std::random_device()());
  std::vector<std::string> waiting_;
  int status_ = kDone;
};

int ask_profilers(const CaptureArguments& arguments, const std::vector<std::string>& workers,
                  std::int64_t steps) {
  const Interrupts interrupts;
  Requests requests(arguments.folder);
  for (const std::string& worker : workers) {
    requests.send(worker, steps);
  }
  print_message("waiting for " + detail::counted(steps, "step") + " of " +
                detail::counted(std::ssize(workers), "worker"));
  const auto start = std::chrono::steady_clock::now();
  while (!requests.collect()) {
    if (interrupts.wait(std::chrono::milliseconds(50))) {
      return kBadUsageOrInput;
    }
    if (std::chrono::steady_clock::now() - start >
        std::chrono::duration<double>(arguments.timeout)) {
      requests.give_up();
      break;
    }
  }
  return requests.status();
}

/// A flight recorder has the steps already.
void copy_from_ring(const fs::path& ring, std::int64_t steps) {
  const detail::FlightLog latest = detail::read_flight(ring, {.steps = 2});
  const auto ended = std::ranges::find(std::views::reverse(latest.steps), false,
                                       [](const auto& step) { return step.event.is_open; });
  const detail::FlightLog log =
      ended == latest.steps.rend()
          ? detail::FlightLog()
          : detail::read_flight(ring, {.steps = steps, .until_ns = ended->event.end_ns});
  if (log.steps.empty()) {
    throw std::invalid_argument("no trace from " + ring.stem().string() +
                                ": its ring holds no whole step; try stepscope recover");
  }
  const fs::path folder = ring.parent_path() / detail::kTracesFolder;
  const fs::path path = folder / detail::trace_name(ring.stem(), log.last_step(), false);
  detail::write_flight_trace(path, log);
  print_data(printable(path.string()) + "\n");
  print_warnings(log.warnings);
  if (!log.has_all_operators()) {
    print_warnings({detail::kLacksOperatorsWarning});
  }
  if (std::ssize(log.steps) < steps) {
    print_warnings({"the ring of " + ring.stem().string() + " holds only " +
                    detail::counted(std::ssize(log.steps), "step")});
  }
}

int run_capture(const CaptureArguments& arguments) {
  const std::int64_t steps = arguments.steps.value_or(5);
  if (steps < 1 || steps > detail::Mailbox::kMostSteps) {
    throw std::invalid_argument("--steps is " + std::to_string(steps) + "; use 1 to 1000000");
  }
  require_at_least("--timeout", arguments.timeout, 0);
  std::vector<std::string> profilers;
  std::vector<fs::path> rings;
  for (const auto& [name, files] : workers_in(arguments.folder)) {
    if (files.profiler_runs && files.writer == name) {
      profilers.push_back(name);
    } else if (files.recorder_runs) {
      rings.push_back(files.ring);
    }
  }
  if (!profilers.empty()) {
    return ask_profilers(arguments, profilers, steps);
  }
  if (rings.empty()) {
    throw std::invalid_argument("no job is running with " + arguments.folder +
                                " as its output_dir");
  }
  for (const fs::path& ring : rings) {
    copy_from_ring(ring, steps);
  }
  return kDone;
}

}  // namespace

void add_capture(Command program) {
  const auto arguments = std::make_shared<CaptureArguments>();
  program
      .add("capture", "Ask a running job for a trace, and print the files' paths",
           "$ stepscope capture profile --steps 20")
      .required("DIR", arguments->folder, "The job's run folder")
      .option("--steps N", arguments->steps, "How many steps to record. The default is 5")
      .option("--timeout SECONDS", arguments->timeout, "How long to wait. The default is 600")
      .on_run([arguments] { return run_capture(*arguments); });
}

}  // namespace stepscope::cli
