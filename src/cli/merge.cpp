#include <stepscope/merge.h>

#include <memory>

#include "cli/command.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct MergeArguments {
  std::string path;
  std::string output;
  bool per_rank = false;
  std::optional<std::int64_t> run;
};

int run_merge(const MergeArguments& arguments) {
  const MergeResult result = [&] {
    ProgressBar bar(arguments.path);
    return merge(
        arguments.path, arguments.output,
        {.per_rank = arguments.per_rank, .on_progress = bar.callback(), .run = arguments.run});
  }();
  print_warnings(result.warnings);
  for (const std::filesystem::path& file : result.files) {
    print_message("wrote " + file.string());
  }
  return kDone;
}

}  // namespace

void add_merge(Command program) {
  const auto arguments = std::make_shared<MergeArguments>();
  program
      .add("merge", "Join the traces of steps and ranks on one time base",
           "$ stepscope merge logs -o all.json.gz\n"
           "$ stepscope merge profile --per-rank -o for_hta")
      .required("PATH", arguments->path, "A trace, a run folder or a folder of traces")
      .required(
          "-o,--output", arguments->output,
          "The file to write, compressed if it ends in .gz or .zst; with --per-rank, a folder")
      .run_option(arguments->run)
      .flag("--per-rank", arguments->per_rank,
            "One file for each rank, as HolisticTraceAnalysis needs")
      .on_run([arguments] { return run_merge(*arguments); });
}

}  // namespace stepscope::cli
