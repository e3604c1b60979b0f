#include <stepscope/load.h>

#include <algorithm>
#include <memory>

#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

struct TableArguments {
  std::string path;
  std::string format;
  LoadOptions load{.with_events = false};
  GroupingOptions grouping;
  std::optional<std::int64_t> stack_depth;
  std::optional<std::string> sort_by;
  TableOptions table;
};

int run_table(TableArguments arguments) {
  constexpr std::int64_t kDeepest = 1'000'000;
  arguments.grouping.group_by_stack_n =
      static_cast<int>(std::clamp(arguments.stack_depth.value_or(0), -kDeepest, kDeepest));
  const KeyAverages rows =
      load_with_progress(arguments.path, arguments.load).key_averages(arguments.grouping);

  TableOptions& options = arguments.table;
  options.sort_by = arguments.sort_by.value_or(usual_sort_key(rows));
  options.max_width = output_width(options.max_width, arguments.format);
  if (arguments.format == "text") {
    print_data(rows.table(for_text(options)));
  } else if (arguments.format == "csv") {
    const std::string csv = rows.to_csv(options);
    print_warnings(rows.warnings());
    print_data(csv);
  } else {
    print_data(arguments.format == "json" ? rows.to_json(options) : rows.to_markdown(options));
  }
  return kDone;
}

}  // namespace

void add_table(Command program) {
  const auto arguments = std::make_shared<TableArguments>();
  GroupingOptions& grouping = arguments->grouping;
  program
      .add("table", "Print the time of each operator and kernel, as key_averages does",
           "$ stepscope table trace.json.gz\n"
           "$ stepscope table profile --group-by-input-shape --row-limit 10\n"
           "$ stepscope table logs --rank 3 --sort-by p99 --format csv > rank3.csv")
      .required("PATH", arguments->path, kPathHelp)
      .flag("--group-by-input-shape", grouping.group_by_input_shape,
            "A row for each set of input shapes")
      .flag("--group-by-dtype", grouping.group_by_dtype, "A row for each set of input types")
      .flag("--group-by-tensor-list", grouping.group_by_tensor_list,
            "A row for each set of shapes in tensor lists")
      .flag("--group-by-phase", grouping.group_by_phase, "A row for each phase, marked or inferred")
      .flag("--group-by-layer", grouping.group_by_layer, "A row for each layer")
      .flag("--group-by-thread", grouping.group_by_thread, "A row for each thread or stream")
      .flag("--group-by-line", grouping.group_by_line, "A row for each line that made the calls")
      .option("--group-by-stack-n N", arguments->stack_depth, "A row for each N innermost frames")
      .flag("--include-validation", grouping.include_validation, "Count validation passes too")
      .flag("--include-setup", grouping.include_setup,
            "Count what stepscope run found before, between and after the steps too")
      .flag("--top-level-events-only", arguments->table.top_level_events_only,
            "Count only calls inside no other")
      .flag("--python-frames", arguments->load.python_frames_as_rows,
            "Count Python frames as operators, as torch 2.13 does")
      .flag("--with-flops", arguments->load.with_flops, "Show FLOPs in text and Markdown")
      .option("--peak-flops RATE", arguments->load.peak.flops_per_second, kPeakFlopsHelp)
      .run_option(arguments->load.run)
      .option("--rank N", arguments->load.rank, "This rank alone, and not the sum of all")
      .option("--sort-by KEY", arguments->sort_by,
              "A field such as cpu_time_total, count or p99. The default is self device time if "
              "there is any, else self CPU time")
      .option("--row-limit N", arguments->table.row_limit,
              "-1 for all. The default is 30 in text, and all otherwise")
      .option("--width N", arguments->table.max_width, kWidthHelp)
      .choice("--format", arguments->format, {"text", "csv", "json", "markdown"})
      .on_run([arguments] { return run_table(*arguments); });
}

}  // namespace stepscope::cli
