#include <spawn.h>
#include <stepscope/report.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "cli/command.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct ReportArguments {
  std::string path;
  std::string output;
  std::optional<std::string> title;
  bool no_source = false;
  bool opens = false;
  LoadOptions load;
};

/// The page is written already, so a failure here is only a message.
void open_in_browser(const std::string& page) {
  if (std::getenv("DISPLAY") == nullptr && std::getenv("WAYLAND_DISPLAY") == nullptr) {
    print_message("there is no display to open it on; copy it to a machine that has a browser");
    return;
  }
  std::string opener = "xdg-open";
  std::string path = std::filesystem::absolute(page);
  const std::array<char*, 3> words{opener.data(), path.data(), nullptr};
  if (const int error =
          ::posix_spawnp(nullptr, opener.c_str(), nullptr, nullptr, words.data(), environ)) {
    print_message("cannot open it with xdg-open: " + std::generic_category().message(error));
  }
}

int run_report(ReportArguments arguments) {
  const RunStatus status = [&] {
    ProgressBar progress(arguments.path);
    arguments.load.on_progress = progress.callback();
    return report(arguments.path, arguments.output,
                  {.title = arguments.title.value_or(""), .with_source = !arguments.no_source},
                  arguments.load);
  }();
  print_warnings(status.headlines);
  print_message("wrote " + arguments.output);
  if (arguments.opens) {
    open_in_browser(arguments.output);
  }
  return kDone;
}

}  // namespace

void add_report(Command program) {
  const auto arguments = std::make_shared<ReportArguments>();
  program
      .add("report", "Write one HTML page that says what to fix, and opens offline",
           "$ stepscope report profile -o report.html\n"
           "$ stepscope report trace.json.gz -o report.html --peak-flops 2e13")
      .required("PATH", arguments->path, kPathHelp)
      .required("-o,--output", arguments->output, "The page")
      .flag("--open", arguments->opens, "Open the page in a browser")
      .option("--title TEXT", arguments->title, "The default is the name of PATH")
      .flag("--no-source", arguments->no_source, "Leave out the text of your source files")
      .run_option(arguments->load.run)
      .option("--rank N", arguments->load.rank, "This rank alone")
      .option("--peak-flops RATE", arguments->load.peak.flops_per_second, kPeakFlopsHelp)
      .option("--peak-bandwidth RATE", arguments->load.peak.bytes_per_second,
              "In bytes a second. The two peaks draw the roofline")
      .on_run([arguments] { return run_report(*arguments); });
}

}  // namespace stepscope::cli
