#include "base/process_identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <fstream>
#include <sstream>
#include <string>

namespace stepscope::detail {
namespace {

struct ProcessStat {
  char state = '\0';
  std::int64_t threads = 0;
  std::int64_t start_ticks = 0;
};

std::optional<ProcessStat> stat_of_process(std::int64_t pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0');
  // The name before these fields may hold spaces and brackets.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  ProcessStat stat;
  std::string skipped;
  fields >> stat.state;
  constexpr int kFieldsBeforeThreads = 16;
  for (int field = 0; field < kFieldsBeforeThreads; ++field) {
    fields >> skipped;
  }
  fields >> stat.threads >> skipped >> stat.start_ticks;
  return fields ? std::optional(stat) : std::nullopt;
}

std::uint64_t this_system() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::erase(boot, '-');
  constexpr std::size_t kDigits = 16;
  boot.resize(kDigits);
  std::uint64_t number = 0;
  std::from_chars(boot.data(), boot.data() + kDigits, number, 16);
  struct stat pid_namespace{};
  const bool is_known = number != 0 && ::stat("/proc/self/ns/pid", &pid_namespace) == 0;
  return is_known ? number ^ pid_namespace.st_ino : 0;
}

}  // namespace

ProcessIdentity this_process() {
  const std::optional<ProcessStat> stat = stat_of_process(::getpid());
  return stat ? ProcessIdentity{.system = this_system(),
                                .pid = ::getpid(),
                                .start_ticks = stat->start_ticks}
              : ProcessIdentity{};
}

std::optional<bool> is_running(const ProcessIdentity& process) {
  if (process.system == 0 || process.pid <= 0 || process.system != this_system()) {
    return std::nullopt;
  }
  if (const std::optional<ProcessStat> stat = stat_of_process(process.pid)) {
    // A process whose main thread has left shows as a zombie too, but with more threads.
    return stat->start_ticks == process.start_ticks && (stat->state != 'Z' || stat->threads > 1);
  }
  // /proc may hide other users' processes. Signal 0 only asks whether one exists.
  const bool is_gone = ::kill(static_cast<pid_t>(process.pid), 0) != 0 && errno == ESRCH;
  return is_gone ? std::optional(false) : std::nullopt;
}

}  // namespace stepscope::detail
