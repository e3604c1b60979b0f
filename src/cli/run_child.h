#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

namespace stepscope::cli {

/// Variables to set or, with no value, to remove.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

struct Ending {
  int status = 0;
  int signal = 0;  ///< The one that killed it, if any.
  int wait_status = 0;
};

/// The command could not be started.
class StartError : public std::system_error {
 public:
  using std::system_error::system_error;

  /// As a shell would give.
  [[nodiscard]] int status() const {
    return code() == std::errc::no_such_file_or_directory ? 127 : 126;
  }
};

/// The profiled command. It has this process's terminal, process group and signal settings, and is
/// killed if this process is. Make it before any thread.
class Child {
 public:
  /// Throws `StartError`.
  Child(std::vector<std::string> command, const EnvironmentChanges& changes);

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Passes on signals until it ends. They stay blocked, so that one meant for the command cannot
  /// cut its table short. `before_ending` is called before one that asks the command to end.
  [[nodiscard]] Ending wait(const std::function<void()>& before_ending) const;

 private:
  pid_t pid_ = -1;
  sigset_t awaited_{};
};

/// Dies of the signal, if there was one, so that a shell sees what it would have. Otherwise returns
/// the exit status.
int pass_on(Ending ending);

}  // namespace stepscope::cli
