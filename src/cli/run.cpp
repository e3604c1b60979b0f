#include <stepscope/text.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <utility>

#include "base/run_protocol.h"
#include "base/sigpipe_shield.h"
#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/run_child.h"
#include "cli/run_ending.h"
#include "cli/run_injection.h"
#include "cli/run_results.h"
#include "cli/run_static_link.h"
#include "cli/terminal.h"
#include "model/profile_data.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

struct RunArguments {
  std::vector<std::string> command;
  std::optional<std::string> folder;
  std::optional<std::string> budget;
  std::optional<std::string> marker;
  std::optional<std::string> request;
  std::optional<std::string> prometheus_file;
  std::string trace_per;
  bool every_step = false;
  bool gzip = false;
  bool profile_memory = false;
  bool with_flops = false;
  bool with_stack = false;
  bool no_source = false;
  bool host_only = false;
  double sample_rate = kDefaultSampleRate;
  Peak peak;
  GroupingOptions grouping;
  std::optional<std::string> sort_by;
  std::optional<std::int64_t> row_limit;
};

double parse_budget(const std::string& text) {
  const double budget = parse_fraction(text).value_or(0);
  if (budget <= 0 || budget > 1) {
    throw std::invalid_argument("--budget is \"" + text +
                                "\"; give a percentage above 0 and up to 100%, such as 1%, or a "
                                "fraction such as 0.01");
  }
  return budget;
}

std::string table_of(const KeyAverages& rows, const RunArguments& arguments) {
  return rows.table(for_text({.sort_by = arguments.sort_by.value_or(usual_sort_key(rows)),
                              .row_limit = arguments.row_limit,
                              .max_width = output_width(std::nullopt, "text")}));
}

/// A mistake must show now, and not after hours of training.
void check(const RunArguments& arguments) {
  const auto refuse = [](bool condition, const char* message) {
    if (condition) {
      throw std::invalid_argument(message);
    }
  };
  refuse(arguments.command.empty(),
         "there is no command to run; give it after --, as in: stepscope run -- python train.py");
  refuse(arguments.folder == "", "--output-dir is empty; name a folder");
  refuse(arguments.marker == "" || arguments.marker == "*",
         "--step-marker names nothing; give an operator or a range, such as aten::argmax");
  refuse(arguments.request == "" || arguments.request == "*",
         "--request names nothing; give the name of the range that each request runs in");
  refuse(arguments.marker && arguments.request,
         "--step-marker and --request both say what a step is; keep only one");
  refuse(arguments.every_step && arguments.budget,
         "--every-step and --budget both choose the steps to record; keep only one");
  refuse(arguments.prometheus_file && (!fs::path(*arguments.prometheus_file).has_filename() ||
                                       fs::is_directory(*arguments.prometheus_file)),
         "--prometheus-file names no file; give one such as train.prom");
  detail::check_peak(arguments.peak);
  detail::check_sample_rate(arguments.sample_rate, "--sample-rate");
  const Profile empty(std::make_shared<detail::ProfileData>());
  (void)table_of(empty.key_averages(), arguments);
}

EnvironmentChanges settings_for(const RunArguments& arguments, const fs::path& folder) {
  const auto flag = [](bool is_on) {
    return is_on ? std::optional<std::string>("1") : std::nullopt;
  };
  return {
      {injected::kOutputVariable, folder},
      {injected::kMarkerVariable, arguments.marker},
      {injected::kRequestVariable, arguments.request},
      {injected::kBudgetVariable,
       arguments.every_step
           ? std::nullopt
           : std::optional(format_number(parse_budget(arguments.budget.value_or("1%"))))},
      {injected::kNoTracesVariable, flag(arguments.trace_per == "none")},
      {injected::kEveryStepVariable, flag(arguments.every_step)},
      {injected::kGzipVariable, flag(arguments.gzip)},
      {injected::kMemoryVariable, flag(arguments.profile_memory)},
      {injected::kFlopsVariable, flag(arguments.with_flops)},
      {injected::kStackVariable, flag(arguments.with_stack || arguments.grouping.group_by_line)},
      {injected::kHostOnlyVariable, flag(arguments.host_only)},
      {injected::kNoSourceVariable, flag(arguments.no_source)},
      {injected::kPeakFlopsVariable, format_number(arguments.peak.flops_per_second)},
      {injected::kPrometheusVariable,
       arguments.prometheus_file ? std::optional(fs::absolute(*arguments.prometheus_file).string())
                                 : std::nullopt},
      {injected::kSampleRateVariable, format_number(arguments.sample_rate)}};
}

/// It is made by the first process that loads LibTorch, so other programs leave nothing behind.
void require_writable(const fs::path& folder) {
  fs::path nearest = folder;
  std::error_code unknown;
  while (!fs::exists(nearest, unknown) && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  if (::access((nearest / ".").c_str(), W_OK | X_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + folder.string());
  }
}

/// None unless an option asks for the whole table.
std::optional<std::string> wanted_table(const RunArguments& arguments, const Profile& profile) {
  const GroupingOptions& by = arguments.grouping;
  if (by.group_by_line || by.group_by_input_shape || by.group_by_phase || by.group_by_thread ||
      arguments.sort_by || arguments.row_limit) {
    return table_of(profile.key_averages(by), arguments);
  }
  return std::nullopt;
}

/// What the user could do to get steps, or the right ones.
std::string advice_on_steps(const RunArguments& arguments, const Injection& injection,
                            const Profile& profile) {
  if (arguments.marker && injection.has_note(injected::kMarkerThreadsNote)) {
    return "the marker ends on several threads, so these steps are only the times between its "
           "ends; "
           "for the time of each call, use --request " +
           shell_word(*arguments.marker);
  }
  if (profile.step_history().steps > 0) {
    return "";
  }
  if (const auto& name = arguments.marker ? arguments.marker : arguments.request) {
    return "no operator or range named " + *name + " ended; stepscope table lists the names";
  }
  return "no optimizer finished an update; for steps, give --step-marker a name that comes once a "
         "step, or --request the name of each request's range";
}

void print_results(const RunArguments& arguments, const fs::path& folder,
                   const Injection& injection, Ending ending) {
  const RunResults results = gather_results(folder, injection);
  const std::optional<Profile>& profile = results.profile;
  if (!profile) {
    print_message("nothing was recorded: " + why_nothing_was_recorded(injection, ending));
    if (injection.has_note(injected::kStartedNote) &&
        !injection.has_note(injected::kReplacedNote)) {
      mark_empty_run(folder, injection, ending);
    }
    return;
  }
  const std::string name = arguments.folder.value_or("profile");
  std::vector<std::string> messages{
      advice_on_steps(arguments, injection, *profile),
      ending.signal != 0
          ? std::string("the command was killed (") + ::strsignal(ending.signal) + ")"
          : "",
      results.is_saved ? ""
                       : "the last summary could not be kept in " + name +
                             ", so only what is above has the whole run"};
  std::erase(messages, "");
  const ScreenSize screen = screen_size();
  // Each message may take two rows, and the shell's prompt takes one.
  print_data(
      run_ending(*profile, {.columns = screen.columns,
                            .rows = screen.rows - std::min(screen.rows, (2 * messages.size()) + 1),
                            .table = wanted_table(arguments, *profile),
                            .folder = results.is_saved ? std::optional(name) : std::nullopt}));
  std::ranges::for_each(messages, print_message);
}

Ending profile_command(const RunArguments& arguments) {
  check(arguments);
  // Absolute, because the program may change its working folder.
  const fs::path folder = fs::absolute(arguments.folder.value_or("profile"));
  EnvironmentChanges environment = settings_for(arguments, folder);
  require_writable(folder);
  if (arguments.prometheus_file) {
    require_writable(fs::absolute(*arguments.prometheus_file).parent_path());
  }
  const Injection injection;
  environment.merge(injection.environment());

  const Child child(arguments.command, environment);
  // From here on, no failure of ours may end the command or hide its exit status.
  const detail::SigpipeShield shield;
  const bool is_static = links_libtorch_statically(arguments.command.front());
  if (is_static) {
    print_message(arguments.command.front() +
                  " is not profiled: its LibTorch is linked statically; link it as a shared "
                  "library, or add a stepscope::Profiler to the program");
  }
  const Ending ending = child.wait([&] { detail::ask_profilers_to_save(injection.command()); });
  try {
    settle_flight_files(folder, injection, child.pid(), ending);
    if (!is_static || injection.has_note(injected::kStartedNote)) {
      print_results(arguments, folder, injection, ending);
    }
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  return ending;
}

int run_command(const RunArguments& arguments) {
  try {
    return pass_on(profile_command(arguments));
  } catch (const StartError& error) {
    print_message(error.what());
    return error.status();
  }
}

}  // namespace

void add_run(Command program, std::vector<std::string> child_command) {
  const auto arguments = std::make_shared<RunArguments>();
  arguments->command = std::move(child_command);
  GroupingOptions& grouping = arguments->grouping;
  program
      .add("run", "Profile a C++ program or a Python script, with no change to it",
           "$ stepscope run -- ./train --epochs 3\n"
           "$ stepscope run -- torchrun --nproc-per-node 4 train.py\n"
           "$ stepscope run -o serving --request predict -- python serve.py")
      .after_dashes("COMMAND", "The program and its arguments, after --")
      .option("-o,--output-dir DIR", arguments->folder, "The run folder. The default is profile")
      .option("--budget PERCENT", arguments->budget,
              "What profiling may add after the first 100 steps. Operators are recorded in as many "
              "steps as it pays for. The default is 1%")
      .option("--step-marker NAME", arguments->marker,
              "End a step when this operator or range ends, and not with the optimizers' "
              "updates. A last * matches any ending")
      .option("--request NAME", arguments->request,
              "For servers: each range of this name is a step, on any thread. A last * matches any "
              "ending")
      .choice("--trace-per", arguments->trace_per, {"step", "none"})
      .flag("--every-step", arguments->every_step,
            "Record the operators of every step, and write a trace of each, whatever that costs")
      .flag("--gzip", arguments->gzip, "Compress the traces")
      .flag("--profile-memory", arguments->profile_memory,
            "Follow host memory through every step, and show it in tables")
      .flag("--with-flops", arguments->with_flops, "Show FLOPs and bytes moved in tables")
      .option("--peak-flops RATE", arguments->peak.flops_per_second,
              "What MFU is a share of, as in 1e12. The default is the peak of a known GPU")
      .option("--prometheus-file PATH", arguments->prometheus_file,
              "Keep throughput and the like in this text file, for Prometheus")
      .flag("--with-stack", arguments->with_stack, "Record the line that calls each operator")
      .option("--sample-rate N", arguments->sample_rate,
              "The most stack samples a second for each thread; 0 for none. The default is 100")
      .flag("--host-only", arguments->host_only, "Do not record the GPU")
      .flag("--no-source", arguments->no_source,
            "Do not save the text round the slowest lines, which the report shows")
      .flag("--group-by-line", grouping.group_by_line,
            "A row for each line that made the calls. It turns --with-stack on")
      .flag("--group-by-input-shape", grouping.group_by_input_shape,
            "A row for each set of input shapes")
      .flag("--group-by-phase", grouping.group_by_phase, "A row for each phase")
      .flag("--group-by-thread", grouping.group_by_thread, "A row for each thread")
      .option("--sort-by KEY", arguments->sort_by,
              "A field such as cpu_time_total, count or p99. The default is self time, on "
              "the device if one was recorded")
      .option("--row-limit N", arguments->row_limit,
              "Print the whole table, with this many rows; -1 for all. So does any option that "
              "groups or sorts it")
      .on_run([arguments] { return run_command(*arguments); });
}

}  // namespace stepscope::cli
