#include <stepscope/console.h>

#include <stepscope/text.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/sigpipe_shield.h"

namespace stepscope {
namespace {

constexpr std::size_t kUnknownTerminalWidth = 80;

std::size_t terminal_columns(const std::ostream& stream) {
  const bool is_error = &stream == &std::cerr || &stream == &std::clog;
  winsize size{};
  const char* kind = std::getenv("TERM");
  if ((!is_error && &stream != &std::cout) ||
      ::ioctl(is_error ? STDERR_FILENO : STDOUT_FILENO, TIOCGWINSZ, &size) != 0 ||
      (kind != nullptr && std::string_view(kind) == "dumb")) {
    return 0;
  }
  return size.ws_col > 0 ? size.ws_col : kUnknownTerminalWidth;
}

}  // namespace

Console::Console() : Console(std::cerr) {}

Console::Console(std::ostream& stream)
    : Console(
          [&stream](std::string_view text) {
            if (!stream.write(text.data(), static_cast<std::streamsize>(text.size())).flush()) {
              throw std::runtime_error("the stream refused it");
            }
          },
          [&stream] { return terminal_columns(stream); }) {}

Console::Console(Write write, Columns columns)
    : write_(std::move(write)), columns_(std::move(columns)), process_(::getpid()) {}

std::size_t Console::columns() const {
  return columns_ ? columns_() : 0;
}

void Console::open() {
  process_ = ::getpid();
  has_failed_ = false;
  topics_.clear();
}

void Console::print(std::string_view text) {
  if (!write_ || has_failed_ || process_ != ::getpid()) {
    return;
  }
  const detail::SigpipeShield shield;
  try {
    write_(std::string(columns() > 0 ? "\r\x1b[K" : "").append(text));
  } catch (const std::runtime_error& error) {
    has_failed_ = true;
    std::fprintf(stderr, "stepscope: a hook cannot print, and training goes on without it: %s\n",
                 printable(error.what()).c_str());
  }
}

void Console::say_once(const std::string& topic, std::string_view message) {
  if (topics_.insert(topic).second) {
    say(message);
  }
}

void Console::say(std::string_view message) {
  print("stepscope: " + printable(message) + '\n');
}

}  // namespace stepscope
