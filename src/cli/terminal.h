#pragma once

#include <stepscope/load.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::cli {

/// To stdout. Throws if it cannot be written.
void print_data(std::string_view data);
/// These two go to stderr.
void print_message(std::string_view message);
void print_warnings(const std::vector<std::string>& warnings);

/// The width that was asked for, else the terminal's or `COLUMNS`, for a format that has one.
std::optional<std::int64_t> output_width(std::optional<std::int64_t> asked,
                                         const std::string& format);

struct ScreenSize {
  std::size_t columns;
  std::size_t rows;
};
/// The terminal's, or `COLUMNS` and `LINES`, or else 100 by 40.
ScreenSize screen_size();

/// Quoted if a shell would not take it as it is.
std::string shell_word(const std::string& text);

/// Shows on stderr, if that is a terminal and the work takes long enough to need it.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  ProgressCallback callback();

 private:
  void show(std::uint64_t done, std::uint64_t total);

  std::string label_;
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now();
  bool is_shown_ = false;
};

Profile load_with_progress(const std::string& path, LoadOptions options = {});

}  // namespace stepscope::cli
