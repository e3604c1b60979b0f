#include "capture/samples/proc_threads.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <string_view>

#include "base/background_thread.h"
#include "base/text.h"

namespace stepscope::detail {
namespace {

constexpr const char* kTasksFolder = "/proc/self/task/";

std::string read_task_file(pid_t thread, const char* name) {
  const std::string path = kTasksFolder + std::to_string(thread) + '/' + name;
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return {};
  }
  std::array<char, 4096> text;
  const ssize_t size = ::read(file, text.data(), text.size());
  ::close(file);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::string_view rest_after(std::string_view text, std::size_t found, std::size_t length) {
  return found != std::string_view::npos ? text.substr(found + length) : "";
}

std::uint64_t leading_number(std::string_view text, int base) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

}  // namespace

std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(kTasksFolder, error), end; !error && entry != end;
       entry.increment(error)) {
    threads.push_back(static_cast<pid_t>(leading_number(entry->path().filename().native(), 10)));
  }
  return threads;
}

std::vector<pid_t> list_program_threads() {
  std::vector<pid_t> threads = list_threads();
  std::erase_if(threads, [](pid_t thread) {
    return thread != ::getpid() &&
           read_task_file(thread, "comm") == std::string(kBackgroundThreadName) + '\n';
  });
  return threads;
}

std::size_t count_threads() {
  struct stat folder{};
  return ::stat(kTasksFolder, &folder) == 0 ? folder.st_nlink - 2 : 0;
}

ThreadStatus status_of_thread(pid_t thread) {
  const std::string text = read_task_file(thread, "status");
  const auto value_of = [&](std::string_view key) {
    const std::string_view rest = rest_after(text, text.find(key), key.size());
    return rest.substr(0, rest.find('\n'));
  };
  return {.name = valid_utf8(value_of("Name:\t")),
          .blocked_signals = leading_number(value_of("\nSigBlk:\t"), 16)};
}

std::optional<Registers> waiting_place_of(pid_t thread) {
  // It is "running", or ends with the stack pointer and the program counter.
  constexpr std::string_view kNumber = " 0x";
  const std::string text = read_task_file(thread, "syscall");
  const std::size_t last = text.rfind(kNumber);
  if (last == std::string::npos || last == 0) {
    return std::nullopt;
  }
  const auto number_at = [&](std::size_t found) {
    return leading_number(rest_after(text, found, kNumber.size()), 16);
  };
  const Registers place{.pc = number_at(last), .sp = number_at(text.rfind(kNumber, last - 1))};
  return place.sp != 0 ? std::optional(place) : std::nullopt;
}

bool waits_for_outside(pid_t thread) {
  constexpr auto kCalls = std::to_array<std::uint64_t>({
      SYS_read,
      SYS_accept,
      SYS_accept4,
      SYS_recvfrom,
      SYS_recvmsg,
      SYS_ppoll,
      SYS_pselect6,
      SYS_epoll_pwait,
      SYS_wait4,
      SYS_waitid,
      SYS_rt_sigtimedwait,
      SYS_rt_sigsuspend,
#ifdef __x86_64__
      SYS_poll,
      SYS_select,
      SYS_epoll_wait,
#endif
  });
  const std::string text = read_task_file(thread, "syscall");
  return text.find(" 0x") != std::string::npos && !text.starts_with('-') &&
         std::ranges::find(kCalls, leading_number(text, 10)) != kCalls.end();
}

ThreadBytes bytes_of_thread(pid_t thread) {
  const std::string text = read_task_file(thread, "io");
  const auto count = [&](std::string_view key) {
    return static_cast<std::int64_t>(
        leading_number(rest_after(text, text.find(key), key.size()), 10));
  };
  return {.read = count("rchar: "), .written = count("wchar: ")};
}

bool can_see_waiting_threads() {
  return waiting_place_of(static_cast<pid_t>(::syscall(SYS_gettid))).has_value();
}

std::int64_t queued_ns_of_thread(pid_t thread) {
  const std::string text = read_task_file(thread, "schedstat");
  return static_cast<std::int64_t>(leading_number(rest_after(text, text.find(' '), 1), 10));
}

}  // namespace stepscope::detail
