#include "capture/flight/activity_meter.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/paths.h"
#include "capture/flight/collective_table.h"
#include "capture/operators/flight_observer.h"
#include "capture/samples/proc_threads.h"
#include "capture/samples/sample_signal.h"
#include "capture/stacks/native_names.h"

namespace stepscope::detail {
namespace {

std::int64_t resident_bytes() {
  std::int64_t pages = 0;
  std::int64_t resident = 0;
  std::int64_t shared = 0;  // Files, such as those that we read symbols from.
  std::ifstream("/proc/self/statm") >> pages >> resident >> shared;
  return (resident - shared) * ::sysconf(_SC_PAGESIZE);
}

/// Of all descendants, living or reaped. A compiler does its work there.
std::int64_t children_cpu_ns() {
  // After the name: the parent, and four counts of ticks, the process's own and its reaped
  // children's.
  constexpr std::size_t kParentAt = 1;
  constexpr std::size_t kTicksAt = 11;
  std::multimap<pid_t, std::pair<pid_t, std::int64_t>> children;
  std::int64_t ticks = 0;
  for (const std::filesystem::path& folder : files_in("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(folder.filename().c_str(), nullptr, 10));
    std::string line;
    if (pid <= 0 || !std::getline(std::ifstream(folder / "stat"), line)) {
      continue;
    }
    std::istringstream rest(line.substr(line.rfind(')') + 1));
    const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
    const auto field = [&](std::size_t index) {
      return index < fields.size() ? std::strtoll(fields[index].c_str(), nullptr, 10) : 0;
    };
    const std::int64_t reaped = field(kTicksAt + 2) + field(kTicksAt + 3);
    ticks += pid == ::getpid() ? reaped : 0;
    children.emplace(field(kParentAt),
                     std::pair(pid, field(kTicksAt) + field(kTicksAt + 1) + reaped));
  }
  for (std::vector<pid_t> parents{::getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      parents.push_back(child.mapped().first);
      ticks += child.mapped().second;
    }
  }
  return ticks * (1'000'000'000 / ::sysconf(_SC_CLK_TCK));
}

}  // namespace

ActivityMeter::Reading ActivityMeter::read(std::int64_t loop_thread) {
  Reading reading{.collectives = count_collectives()};
  for (const pid_t thread : list_program_threads()) {
    const std::int64_t cpu_ns = cpu_ns_of_thread(thread).value_or(0);
    const ThreadBytes bytes = bytes_of_thread(thread);
    reading.cpu_ns += cpu_ns;
    reading.bytes += bytes.read + bytes.written;
    if (thread == loop_thread) {
      reading.loop_cpu_ns = cpu_ns;
      reading.loop_queued_ns = queued_ns_of_thread(thread);
      reading.loop_written = bytes.written;
      reading.loop_bytes = bytes.read + bytes.written;
    }
  }
  reading.symbols_ns = symbol_reading_ns();
  return reading;
}

Liveliness ActivityMeter::look(std::int64_t loop_thread, std::int64_t elapsed_ns) {
  // Less than these may be a progress bar, a logger or a heartbeat.
  constexpr std::int64_t kLoopBytes = 4 << 10;
  constexpr std::int64_t kManyBytes = 256 << 10;
  constexpr std::int64_t kMoreMemory = 2 << 20;
  const std::int64_t busy_ns = elapsed_ns / 20;

  const bool has_run = has_run_operators();
  const std::int64_t resident = resident_bytes();
  const std::optional<Reading> before = last_;
  Reading& now = last_.emplace(read(loop_thread));
  const bool is_larger = resident > most_resident_ + kMoreMemory;
  most_resident_ = is_larger || !before ? resident : most_resident_;
  if (!before) {
    return {};
  }
  // On an overloaded machine, a thread that computes spends most of its time waiting its turn.
  const bool has_computed = now.cpu_ns - before->cpu_ns > busy_ns ||
                            now.loop_queued_ns - before->loop_queued_ns > elapsed_ns / 2;
  // Our own threads take memory too, above all to name a stalled thread's frames.
  const bool has_grown = is_larger && has_computed && now.symbols_ns == before->symbols_ns;
  Liveliness signs{.has_worked = has_run || has_grown || now.collectives != before->collectives ||
                                 now.loop_bytes - before->loop_bytes >= kLoopBytes ||
                                 now.bytes - before->bytes >= kManyBytes,
                   .has_saved = now.loop_written - before->loop_written >= kManyBytes,
                   .has_computed = has_computed,
                   .has_woken = now.loop_cpu_ns != before->loop_cpu_ns};
  if (!signs.has_worked && !signs.has_computed) {
    const std::int64_t children_ns = now.children_cpu_ns.emplace(children_cpu_ns());
    signs.has_computed = children_ns - before->children_cpu_ns.value_or(children_ns) > busy_ns;
  }
  return signs;
}

void ActivityMeter::rest() {
  if (last_) {
    last_.reset();
    stop_asking_for_operators();
  }
}

bool any_thread_waits_for_outside() {
  return std::ranges::any_of(list_program_threads(), waits_for_outside);
}

}  // namespace stepscope::detail
