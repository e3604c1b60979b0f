#include <stepscope/diff.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct DiffArguments {
  std::string base;
  std::vector<std::string> others;
  std::string format;
  std::optional<std::string> gate;
  std::optional<std::string> run;
  DiffOptions diff;
  ListingOptions listing;
};

double parse_gate(const std::string& text) {
  const std::optional<double> gate = parse_fraction(text);
  if (!gate) {
    throw std::invalid_argument("--fail-above is \"" + text +
                                "\"; give a percentage such as 5%, or a fraction such as 0.05");
  }
  return *gate;
}

std::vector<std::int64_t> parse_runs(const std::string& text, std::size_t paths) {
  std::vector<std::int64_t> runs;
  std::istringstream list(text + ',');
  for (std::string item; std::getline(list, item, ',');) {
    runs.push_back(parse_run(item));
  }
  if (runs.size() != 1 && runs.size() != paths) {
    throw std::invalid_argument("--run is \"" + text + "\"; give one run, or one for each of the " +
                                std::to_string(paths) + " paths");
  }
  return runs;
}

std::vector<Profile> load_all(const std::vector<std::string>& paths,
                              const std::optional<std::string>& run) {
  std::vector<std::optional<std::int64_t>> runs(paths.size());
  if (const auto given = run ? parse_runs(*run, paths.size()) : std::vector<std::int64_t>();
      given.size() > 1) {
    std::ranges::copy(given, runs.begin());
  } else if (run) {
    // One number is for the reused folders: a base with a single run has no run 2.
    for (std::size_t index = 0; index < paths.size(); ++index) {
      if (is_directory(std::filesystem::path(paths[index])) &&
          load(paths[index], {.with_events = false, .run = kAllRuns}).run_status().count > 1) {
        runs[index] = given.front();
      }
    }
    if (std::ranges::none_of(runs, &std::optional<std::int64_t>::has_value)) {
      std::ranges::fill(runs, given.front());
    }
  }
  std::vector<Profile> profiles;
  profiles.reserve(paths.size());
  for (std::size_t index = 0; index < paths.size(); ++index) {
    profiles.push_back(load_with_progress(paths[index], {.run = runs[index]}));
  }
  return profiles;
}

int run_diff(DiffArguments arguments) {
  const double gate = arguments.gate ? parse_gate(*arguments.gate) : HUGE_VAL;
  std::vector<std::string>& names = arguments.diff.names = arguments.others;
  names.insert(names.begin(), arguments.base);
  const std::vector<Profile> profiles = load_all(names, arguments.run);
  for (std::size_t index = 0; arguments.run && index < names.size(); ++index) {
    if (const RunStatus& status = profiles[index].run_status(); status.count > 1 && status.number) {
      names[index] += " (run " + std::to_string(status.number.value_or(0)) + ")";
    }
  }
  const Diff result =
      diff(profiles.front(), {profiles.begin() + 1, profiles.end()}, arguments.diff);

  ListingOptions& listing = arguments.listing;
  listing.max_width = output_width(listing.max_width, arguments.format);
  if (arguments.format == "text") {
    print_data(result.to_text(listing));
  } else if (arguments.format == "html") {
    print_data(result.to_html(listing));
  } else {
    print_data(arguments.format == "json" ? result.to_json(listing) : result.to_markdown(listing));
  }
  if (arguments.gate && result.slower_by_more_than(gate)) {
    print_message("a run is slower than the base by more than " + *arguments.gate);
    return kGateTripped;
  }
  return kDone;
}

}  // namespace

void add_diff(Command program) {
  const auto arguments = std::make_shared<DiffArguments>();
  program
      .add("diff", "Say what changed between runs, and whether by more than noise",
           "$ stepscope diff before after\n"
           "$ stepscope diff main branch --fail-above 5% --format markdown\n"
           "$ stepscope diff profile profile --run 1,2\n"
           "$ stepscope diff before after --format html > diff.html\n"
           "$ stepscope diff a100 h100 mi300 --price-per-hour 1.8,3.2,2.5")
      .required("BASE", arguments->base, kPathHelp)
      .required("OTHER", arguments->others, "The runs to compare with it")
      .option("--fail-above PERCENT", arguments->gate,
              "Exit 1 if a run is significantly slower, and by more than this. Exit 2 if the runs "
              "are unfit to judge")
      .option("--run N", arguments->run, std::string(kRunHelp) + ". With commas, one for each path")
      .option("--warmup-steps N", arguments->diff.warmup_steps,
              "Leave out the first N steps. The default is those that stand out")
      .option("--price-per-hour PRICE", arguments->diff.prices_per_hour,
              "One for all runs, or one for each, with commas between")
      .option("--row-limit N", arguments->listing.row_limit,
              "-1 for all. The default is 10, and all in JSON and HTML")
      .option("--width N", arguments->listing.max_width, kWidthHelp)
      .choice("--format", arguments->format, {"text", "json", "markdown", "html"})
      .on_run([arguments] { return run_diff(*arguments); });
}

}  // namespace stepscope::cli
