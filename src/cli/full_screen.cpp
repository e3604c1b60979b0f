#include "cli/full_screen.h"

#include <stepscope/text.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/output_file.h"

namespace stepscope::cli {
namespace {

void send(std::string_view bytes) {
  detail::write_all(STDOUT_FILENO, bytes);
}

}  // namespace

bool FullScreen::is_possible() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

FullScreen::FullScreen() {
  if (termios keys{}; ::tcgetattr(STDIN_FILENO, &keys) == 0) {
    keyboard_ = keys;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;  // The shell would be left on our screen.
    ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  }
  send("\x1b[?1049h\x1b[?25l");
}

FullScreen::~FullScreen() {
  send("\x1b[?25h\x1b[?1049l");
  if (keyboard_) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &*keyboard_);
  }
}

FullScreen::Size FullScreen::size() {
  winsize window{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 ||
      window.ws_row == 0) {
    return {.columns = 80, .lines = 24};
  }
  return {.columns = window.ws_col, .lines = window.ws_row};
}

void FullScreen::draw(std::string_view text) {
  const Size room = size();
  std::string bytes = "\x1b[H";  // Drawing over the last frame does not flicker, as clearing would.
  for (std::size_t line = 0; line < room.lines && !text.empty(); ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    bytes += (line == 0 ? "" : "\n") + shortened(row, room.columns - 1) + "\x1b[K";
  }
  send(bytes + "\x1b[J");
}

bool FullScreen::wait_for_quit(std::chrono::milliseconds time) const {
  if (interrupts_.wait(time, keyboard_ ? STDIN_FILENO : -1)) {
    return true;
  }
  char key = 0;
  const ssize_t got = keyboard_ ? ::read(STDIN_FILENO, &key, 1) : 0;
  return got < 0 || key == 'q' || key == 'Q';
}

}  // namespace stepscope::cli
