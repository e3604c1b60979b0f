#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace stepscope::cli {

inline constexpr int kDone = 0;
inline constexpr int kGateTripped = 1;
inline constexpr int kBadUsageOrInput = 2;

inline constexpr const char* kPathHelp = "A trace, a summary, a run folder or a folder of traces";
inline constexpr const char* kWidthHelp =
    "Fit text into N columns; -1 for no limit. The default is the terminal's width";

inline constexpr const char* kRunHelp =
    "Which run of a reused folder, counted from 1, or all. The default is the latest";
inline constexpr const char* kPeakFlopsHelp = "Set achieved FLOP/s against this peak, as in 1e12";

/// Declares a command's arguments. It keeps CLI11, which is slow to compile, to one file.
class Command {
 public:
  Command(CLI::App& app, int& status) : app_(&app), status_(&status) {}

  /// Adds a command under this one.
  Command add(const std::string& name, const std::string& summary, const std::string& examples);

  Command& flag(const std::string& name, bool& value, const std::string& help);
  /// An argument that must be given, by position unless its name starts with a dash.
  Command& required(const std::string& name, std::string& value, const std::string& help);
  Command& required(const std::string& name, std::vector<std::string>& values,
                    const std::string& help);
  /// `name` is followed by the word that stands for the value in the help, as in "--rank N".
  Command& option(const std::string& name, std::optional<std::string>& value,
                  const std::string& help);
  Command& option(const std::string& name, std::optional<std::int64_t>& value,
                  const std::string& help);
  Command& option(const std::string& name, std::vector<double>& values, const std::string& help);
  Command& option(const std::string& name, double& value, const std::string& help);
  /// Adds `--run`, as `LoadOptions::run` takes it.
  Command& run_option(std::optional<std::int64_t>& run);
  /// Names in the help the words that follow `--`, and refuses any that come before it.
  Command& after_dashes(const std::string& name, const std::string& help);
  /// The first is the default.
  Command& choice(const std::string& name, std::string& value,
                  const std::vector<std::string>& choices);

  /// `action` returns the exit status.
  void on_run(std::function<int()> action);

 private:
  CLI::App* app_;
  int* status_;
};

// One a file.
void add_table(Command program);
void add_lines(Command program);
void add_analyze(Command program);
void add_report(Command program);
void add_stacks(Command program);
void add_diff(Command program);
void add_merge(Command program);
void add_recover(Command program);
void add_top(Command program);
void add_capture(Command program);
void add_run(Command program, std::vector<std::string> child_command);

}  // namespace stepscope::cli
