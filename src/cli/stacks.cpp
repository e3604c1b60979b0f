#include <stepscope/load.h>

#include <memory>

#include "cli/command.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct StacksArguments {
  std::string path;
  LoadOptions load;
};

int run_stacks(const StacksArguments& arguments) {
  const Profile profile = load_with_progress(arguments.path, arguments.load);
  print_warnings(profile.warnings());
  print_data(folded_stacks(profile));
  return kDone;
}

}  // namespace

void add_stacks(Command program) {
  const auto arguments = std::make_shared<StacksArguments>();
  program
      .add("stacks", "Print folded stacks, for a flame graph",
           "$ stepscope stacks profile > stacks.txt\n"
           "$ stepscope stacks logs --rank 3 | flamegraph.pl > rank3.svg")
      .required("PATH", arguments->path, kPathHelp)
      .run_option(arguments->load.run)
      .option("--rank N", arguments->load.rank, "This rank alone, and not the sum of all")
      .on_run([arguments] { return run_stacks(*arguments); });
}

}  // namespace stepscope::cli
