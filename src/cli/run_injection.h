#pragma once

#include <filesystem>
#include <string>

#include "cli/run_child.h"
#include "run_folder/run_command.h"

namespace stepscope::cli {

/// Gets the shim into a command's processes, and holds the scratch folders that they report to.
class Injection {
 public:
  /// Throws if the shim is not installed.
  Injection();
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  ~Injection();

  [[nodiscard]] EnvironmentChanges environment() const;
  [[nodiscard]] const detail::RunCommand& command() const { return command_; }
  [[nodiscard]] bool has_note(const char* note) const;

 private:
  [[nodiscard]] const std::filesystem::path& scratch() const {
    return command_.scratch_folders.front();
  }

  std::filesystem::path shim_folder_;
  detail::RunCommand command_;
};

}  // namespace stepscope::cli
