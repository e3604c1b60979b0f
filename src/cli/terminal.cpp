#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "base/text.h"
#include "tables/grid.h"

namespace stepscope::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawAfter{80};
constexpr const char* kClearLine = "\r\x1b[K";

/// 0 if unknown.
std::int64_t columns_of(int descriptor) {
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    return size.ws_col;
  }
  const char* columns = std::getenv("COLUMNS");
  return columns != nullptr ? std::strtol(columns, nullptr, 10) : 0;
}

/// CSV and JSON keep characters that a terminal would obey.
std::string printable_lines(std::string_view text) {
  std::string lines;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return lines + printable(text);
}

}  // namespace

void print_data(std::string_view data) {
  const std::string shown = ::isatty(STDOUT_FILENO) != 0 ? printable_lines(data) : "";
  data = shown.empty() ? data : shown;
  if (std::fwrite(data.data(), 1, data.size(), stdout) != data.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

void print_message(std::string_view message) {
  std::cerr << "stepscope: " << printable(detail::without_our_prefix(message)) << '\n';
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    print_message("warning: " + warning);
  }
}

std::optional<std::int64_t> output_width(std::optional<std::int64_t> asked,
                                         const std::string& format) {
  const std::int64_t columns = columns_of(STDOUT_FILENO);
  if (asked || format != "text" || columns <= 0) {
    return asked;
  }
  return std::max(columns, detail::kNarrowestTable);
}

ScreenSize screen_size() {
  winsize size{};
  const char* lines = std::getenv("LINES");
  const bool is_terminal = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
  const std::int64_t asked = lines != nullptr ? std::strtol(lines, nullptr, 10) : 0;
  const std::int64_t rows = is_terminal ? size.ws_row : asked;
  return {.columns = static_cast<std::size_t>(output_width(std::nullopt, "text").value_or(100)),
          .rows = static_cast<std::size_t>(rows > 0 ? rows : 40)};
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) {
    return text;
  }
  std::string word = "'";
  for (const char letter : printable(text)) {
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return word + '\'';
}

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)) {
  next_ += kRedrawAfter;
}

ProgressBar::~ProgressBar() {
  std::cerr << (is_shown_ ? kClearLine : "");
}

ProgressCallback ProgressBar::callback() {
  if (::isatty(STDERR_FILENO) == 0) {
    return {};
  }
  return [this](std::uint64_t done, std::uint64_t total) { show(done, total); };
}

void ProgressBar::show(std::uint64_t done, std::uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) {
    return;
  }
  next_ = now + kRedrawAfter;
  constexpr std::uint64_t kCells = 20;
  std::string line = detail::format_bytes(static_cast<std::int64_t>(done));
  if (total > 0) {  // A pipe has no size.
    done = std::min(done, total);
    std::string bar(done * kCells / total, '#');
    bar.resize(kCells, '.');
    line = '[' + bar + "] " + std::to_string(done * 100 / total) + '%';
  }
  const std::int64_t columns = columns_of(STDERR_FILENO);
  const auto width =
      static_cast<std::size_t>(columns > 0 ? std::max<std::int64_t>(columns - 1, 4) : 79);
  std::cerr << kClearLine << shortened(line + ' ' + printable(label_), width);
  is_shown_ = true;
}

Profile load_with_progress(const std::string& path, LoadOptions options) {
  ProgressBar bar(path);
  options.on_progress = bar.callback();
  return load(path, options);
}

}  // namespace stepscope::cli
