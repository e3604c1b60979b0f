#pragma once

#include <stepscope/profile.h>

#include <cstddef>
#include <optional>
#include <string>

namespace stepscope::cli {

struct EndingOptions {
  std::size_t columns = 0;
  std::size_t rows = 0;
  std::optional<std::string> table{};   ///< One that was asked for. It replaces the top operators.
  std::optional<std::string> folder{};  ///< None if the run could not be saved.
};

/// What `stepscope run` prints last. It leaves out the least important rows until it fits.
std::string run_ending(const Profile& profile, const EndingOptions& options);

}  // namespace stepscope::cli
