#include <stepscope/load.h>

#include <memory>

#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct LinesArguments {
  std::string path;
  std::string format;
  LoadOptions load{.with_events = false};
  LinesOptions lines;
  ListingOptions listing;
};

int run_lines(LinesArguments arguments) {
  const Lines lines = load_with_progress(arguments.path, arguments.load).lines(arguments.lines);
  ListingOptions& listing = arguments.listing;
  listing.max_width = output_width(listing.max_width, arguments.format);
  if (arguments.format == "json") {
    print_data(lines.to_json(listing));
  } else {
    listing.row_limit = listing.row_limit.value_or(20);
    print_data(lines.table(listing));
  }
  return kDone;
}

}  // namespace

void add_lines(Command program) {
  const auto arguments = std::make_shared<LinesArguments>();
  program
      .add("lines", "Print the lines of your code that take the most time",
           "$ stepscope lines profile\n"
           "$ stepscope lines logs --rank 3 --format json")
      .required("PATH", arguments->path, kPathHelp)
      .flag("--whole-run", arguments->lines.whole_run,
            "Also count what stepscope run saw before the second step and after the last")
      .run_option(arguments->load.run)
      .option("--rank N", arguments->load.rank, "This rank alone, and not the sum of all")
      .option("--row-limit N", arguments->listing.row_limit,
              "-1 for all. The default is 20 in text, and all in JSON")
      .option("--width N", arguments->listing.max_width, kWidthHelp)
      .choice("--format", arguments->format, {"text", "json"})
      .on_run([arguments] { return run_lines(*arguments); });
}

}  // namespace stepscope::cli
