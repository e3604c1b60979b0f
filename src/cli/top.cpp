#include <memory>
#include <stdexcept>

#include "cli/command.h"
#include "cli/full_screen.h"
#include "cli/terminal.h"
#include "cli/top_frame.h"
#include "tables/grid.h"

namespace stepscope::cli {
namespace {

struct TopArguments {
  std::string folder;
  bool once = false;
  double interval = 1;
  std::optional<std::int64_t> run;
};

/// Until the user quits or the job ends. Returns the last that was seen of it.
JobView follow(const TopArguments& arguments, JobWatch& watch, JobView job) {
  const auto interval = std::chrono::duration_cast<std::chrono::milliseconds>(
      std::chrono::duration<double>(arguments.interval));
  const FullScreen screen;
  while (true) {
    const auto [columns, lines] = FullScreen::size();
    FullScreen::draw(top_frame(arguments.folder, job, columns - 1, lines - 1) + "Press q to quit.");
    if (screen.wait_for_quit(interval)) {
      return job;
    }
    JobView next = watch.look();
    if (next.running == 0 && watch.has_seen_it_run()) {
      // A flight recorder that ends cleanly leaves no file.
      for (WorkerView& worker : job.workers) {
        worker.state = "ended";
      }
      job.running = job.stalled = 0;
      job.verdict.reset();
      return next.workers.empty() || next.status.count < job.status.count ? job : next;
    }
    job = std::move(next);
  }
}

int run_top(const TopArguments& arguments) {
  const bool is_sensible = arguments.interval >= 0.05 && arguments.interval <= 3600;
  if (!is_sensible) {
    throw std::invalid_argument("--interval is out of range; use 0.05 to 3600 seconds");
  }
  JobWatch watch(arguments.folder, arguments.run);
  JobView job = watch.look();
  if (!arguments.once && FullScreen::is_possible()) {
    job = follow(arguments, watch, std::move(job));
    if (job.workers.empty()) {
      return kDone;
    }
  }
  if (job.workers.empty()) {
    print_warnings(job.warnings);
    throw std::invalid_argument(arguments.folder + " has no summary or flight file to show");
  }
  constexpr std::size_t kLines = 40;
  const std::optional<std::int64_t> width = output_width(std::nullopt, "text");
  print_data(top_frame(arguments.folder, job,
                       width ? static_cast<std::size_t>(*width) : detail::kAnyWidth, kLines));
  return kDone;
}

}  // namespace

void add_top(Command program) {
  const auto arguments = std::make_shared<TopArguments>();
  program
      .add("top", "Watch a running job's step time, phases and top operators",
           "$ stepscope top profile\n"
           "$ stepscope top profile --once")
      .required("DIR", arguments->folder, "The job's run folder")
      .run_option(arguments->run)
      .flag("--once", arguments->once, "Print one frame, as when the output is no terminal")
      .option("--interval SECONDS", arguments->interval, "Between frames. The default is 1")
      .on_run([arguments] { return run_top(*arguments); });
}

}  // namespace stepscope::cli
