#include <stepscope/analysis.h>

#include <memory>

#include "cli/command.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct AnalyzeArguments {
  std::string path;
  std::string format;
  LoadOptions load;
  ListingOptions listing;
};

int run_analyze(AnalyzeArguments arguments) {
  arguments.load.allows_empty = true;
  const Analysis analysis = analyze(load_with_progress(arguments.path, arguments.load));
  ListingOptions& listing = arguments.listing;
  listing.max_width = output_width(listing.max_width, arguments.format);
  print_data(arguments.format == "json" ? analysis.to_json(listing) : analysis.to_text(listing));
  return kDone;
}

}  // namespace

void add_analyze(Command program) {
  const auto arguments = std::make_shared<AnalyzeArguments>();
  program
      .add("analyze", "Say where time and memory went in steps, layers, devices and ranks",
           "$ stepscope analyze trace.json.gz\n"
           "$ stepscope analyze logs --rank 3 --row-limit 20\n"
           "$ stepscope analyze profile --format json | jq .ranks[0].mean_step_us")
      .required("PATH", arguments->path, kPathHelp)
      .run_option(arguments->load.run)
      .option("--rank N", arguments->load.rank,
              "This rank alone. Text otherwise compares all and details one")
      .option("--peak-flops RATE", arguments->load.peak.flops_per_second, kPeakFlopsHelp)
      .option("--peak-bandwidth RATE", arguments->load.peak.bytes_per_second,
              "In bytes a second. With both peaks, it says which one bounds each operator")
      .option("--row-limit N", arguments->listing.row_limit,
              "For each list; -1 for all. The default is 10 in text, and all in JSON")
      .option("--width N", arguments->listing.max_width, kWidthHelp)
      .choice("--format", arguments->format, {"text", "json"})
      .on_run([arguments] { return run_analyze(*arguments); });
}

}  // namespace stepscope::cli
