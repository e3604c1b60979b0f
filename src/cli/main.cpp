#include <CLI/CLI.hpp>

#include <algorithm>
#include <iostream>
#include <new>

#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/terminal.h"

namespace stepscope::cli {
namespace {

template <class Value>
CLI::Option* add_option(CLI::App& app, const std::string& name_and_word, const std::string& help,
                        const auto& store) {
  const std::size_t space = name_and_word.find(' ');
  return app.add_option_function<Value>(name_and_word.substr(0, space), store, help)
      ->type_name(name_and_word.substr(space + 1));
}

void fit_help(auto& formatter) {
  constexpr std::size_t kNames = 33;
  formatter.column_width(kNames);
  // Before CLI11 2.5, help is not wrapped.
  if constexpr (requires { formatter.right_column_width(0); }) {
    formatter.right_column_width(79 - kNames);
  }
}

/// The library's messages start with an option as C++ spells it.
std::string with_flag_names(std::string message) {
  const std::size_t start =
      message.find(message.starts_with("stepscope: unknown ") ? "sort_by" : " ");
  for (const std::string_view option : {"sort_by", " row_limit", " max_width", " group_by_"}) {
    if (start != std::string::npos && message.compare(start, option.size(), option) == 0) {
      const std::size_t first = message.find_first_not_of(' ', start);
      const std::size_t length = message.find(' ', first) - first;
      std::string flag = option == " max_width" ? "width" : message.substr(first, length);
      std::ranges::replace(flag, '_', '-');
      return message.replace(first, length, "--" + flag);
    }
  }
  return message;
}

/// Takes what follows `run ... --` off the arguments, since CLI11 would split a word like "[a,b]".
std::vector<std::string> take_child_command(int& count, char** arguments) {
  char** const end = arguments + count;
  char** const dashes = std::find(arguments, end, std::string_view("--"));
  if (dashes == end || arguments[1] != std::string_view("run")) {
    return {};
  }
  count = static_cast<int>(dashes - arguments);
  return {dashes + 1, end};
}

int run(int count, char** arguments) {
  CLI::App app("Profiles training, and reads traces from stepscope and from torch.profiler.",
               "stepscope");
  app.set_version_flag("--version", "stepscope " STEPSCOPE_VERSION);
  app.require_subcommand(0, 1);
  fit_help(*app.get_formatter());
  int status = kDone;
  for (const auto add :
       {add_table, add_lines, add_analyze, add_report, add_stacks, add_diff, add_merge}) {
    add({app, status});
  }
  add_run({app, status}, take_child_command(count, arguments));
  for (const auto add : {add_top, add_capture, add_recover}) {
    add({app, status});
  }
  app.footer(R"(Examples:
$ stepscope run -- python train.py
$ stepscope table profile --group-by-input-shape
$ stepscope analyze trace.json.gz
$ stepscope report profile -o report.html
$ stepscope stacks profile > stacks.txt
$ stepscope diff before after --fail-above 5%
$ stepscope merge logs -o all.json.gz
$ stepscope top profile
$ stepscope recover profile

Exit status: 0 done, 1 a gate tripped, 2 bad usage or input.
run passes on that of its command.
)");
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const bool has_extras =
        !chosen.empty() && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    print_message(std::string(error.what()) +
                  (has_extras ? "; to read several files, give their folder" : "") +
                  "; see stepscope " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") +
                  "--help");
    return kBadUsageOrInput;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsageOrInput;
  }
  return status;
}

}  // namespace

Command Command::add(const std::string& name, const std::string& summary,
                     const std::string& examples) {
  return {*app_->add_subcommand(name, summary)->footer("Examples:\n" + examples + "\n"), *status_};
}

Command& Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
  return *this;
}

Command& Command::required(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required()->type_name(name.starts_with('-') ? "PATH" : "");
  return *this;
}

Command& Command::required(const std::string& name, std::vector<std::string>& values,
                           const std::string& help) {
  app_->add_option(name, values, help)->required()->type_name("");
  return *this;
}

Command& Command::option(const std::string& name, std::optional<std::string>& value,
                         const std::string& help) {
  add_option<std::string>(*app_, name, help, [&value](const std::string& given) { value = given; });
  return *this;
}

Command& Command::option(const std::string& name, std::optional<std::int64_t>& value,
                         const std::string& help) {
  add_option<std::int64_t>(*app_, name, help, [&value](std::int64_t given) { value = given; });
  return *this;
}

Command& Command::option(const std::string& name, std::vector<double>& values,
                         const std::string& help) {
  add_option<std::vector<double>>(*app_, name, help,
                                  [&values](const auto& given) { values = given; })
      ->delimiter(',')
      ->allow_extra_args(false);
  return *this;
}

Command& Command::option(const std::string& name, double& value, const std::string& help) {
  add_option<double>(*app_, name, help, [&value](double given) { value = given; });
  return *this;
}

Command& Command::run_option(std::optional<std::int64_t>& run) {
  add_option<std::string>(*app_, "--run N", kRunHelp,
                          [&run](const std::string& given) { run = parse_run(given); });
  return *this;
}

Command& Command::after_dashes(const std::string& name, const std::string& help) {
  app_->add_option(name, help)
      ->expected(1, -1)
      ->type_name("")
      ->check([](const std::string& /*word*/) { return "put -- before it"; });
  return *this;
}

Command& Command::choice(const std::string& name, std::string& value,
                         const std::vector<std::string>& choices) {
  value = choices.front();
  app_->add_option(name, value, "The default is " + value)
      ->check(CLI::IsMember(choices))
      ->type_name("NAME");
  return *this;
}

void Command::on_run(std::function<int()> action) {
  app_->callback([action = std::move(action), status = status_] { *status = action(); });
}

}  // namespace stepscope::cli

int main(int count, char** arguments) {
  try {
    return stepscope::cli::run(count, arguments);
  } catch (const std::bad_alloc&) {
    stepscope::cli::print_message("there is not enough memory; try fewer files at a time");
  } catch (const std::exception& error) {
    stepscope::cli::print_message(stepscope::cli::with_flag_names(error.what()));
  }
  return stepscope::cli::kBadUsageOrInput;
}
