#include <stepscope/system_probe.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <locale>
#include <numeric>
#include <optional>
#include <utility>

#include "base/nvml.h"
#include "base/resident_memory.h"

namespace stepscope {
namespace {

using Figures = std::map<std::string, double>;

/// For files with lines such as "VmRSS:  1024 kB". Sizes come back in bytes.
Figures read_fields(const char* path) {
  Figures fields;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
      const auto number = static_cast<double>(std::strtoull(&line[colon + 1], nullptr, 10));
      fields[line.substr(0, colon)] = line.ends_with(" kB") ? number * 1024 : number;
    }
  }
  return fields;
}

/// Totals that only grow, so that two readings give a rate.
Figures read_counters() {
  Figures counters = read_fields("/proc/self/io");
  counters["seconds"] =
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  counters["process_seconds"] = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;

  std::ifstream stat("/proc/stat");
  stat.imbue(std::locale::classic());
  // user, nice, system, idle, iowait, irq, softirq, steal. Guests' time is in the first two.
  std::array<double, 8> ticks{};
  std::string label;
  stat >> label;
  for (double& count : ticks) {
    stat >> count;
  }
  if (stat) {
    counters["ticks"] = std::reduce(ticks.begin(), ticks.end());
    counters["busy_ticks"] = counters["ticks"] - ticks[3] - ticks[4];
    counters["waiting_ticks"] = ticks[4];
  }
  return counters;
}

struct Rate {
  const char* name;
  const char* counter;
  const char* per;
  double scale;
};

constexpr auto kRates = std::to_array<Rate>({
    {"process_cpu_percent", "process_seconds", "seconds", 100},
    {"cpu_percent", "busy_ticks", "ticks", 100},
    {"io_wait_percent", "waiting_ticks", "ticks", 100},
    {"read_bytes_per_second", "rchar", "seconds", 1},
    {"write_bytes_per_second", "wchar", "seconds", 1},
    {"disk_read_bytes_per_second", "read_bytes", "seconds", 1},
    {"disk_write_bytes_per_second", "write_bytes", "seconds", 1},
});

void add_rates(Figures& figures, const Figures& before, const Figures& now) {
  const auto growth = [&](const char* name) {
    return before.contains(name) && now.contains(name)
               ? std::optional(std::max(now.at(name) - before.at(name), 0.0))  // iowait can fall.
               : std::nullopt;
  };
  for (const Rate& rate : kRates) {
    const std::optional<double> amount = growth(rate.counter);
    if (const double per = growth(rate.per).value_or(0); amount && per > 0) {
      figures[rate.name] = rate.scale * *amount / per;
    }
  }
}

void add_memory(Figures& figures) {
  const Figures process = read_fields("/proc/self/status");
  for (const auto& [field, name] : {std::pair("VmRSS", "process_memory_bytes"),
                                    std::pair("VmHWM", "process_peak_memory_bytes")}) {
    if (process.contains(field)) {
      figures[name] = process.at(field);
    }
  }
  Figures machine = read_fields("/proc/meminfo");
  if (const double total = machine["MemTotal"]; total > 0 && machine.contains("MemAvailable")) {
    figures["memory_available_bytes"] = machine["MemAvailable"];
    figures["memory_percent"] = 100 * (1 - machine["MemAvailable"] / total);
  }
}

}  // namespace

std::int64_t detail::peak_resident_bytes() {
  // Not getrusage, whose figure may be that of the program which started this one.
  return static_cast<std::int64_t>(read_fields("/proc/self/status")["VmHWM"]);
}

struct SystemProbe::State {
  Figures counters;
  std::optional<detail::Nvml> nvml;
};

SystemProbe::SystemProbe(bool with_gpus) : state_(std::make_unique<State>()) {
  if (with_gpus) {
    state_->nvml.emplace();
  }
}

SystemProbe::~SystemProbe() = default;

Figures SystemProbe::sample() {
  Figures figures;
  const Figures before = std::exchange(state_->counters, read_counters());
  add_rates(figures, before, state_->counters);
  add_memory(figures);
  if (state_->nvml) {
    state_->nvml->add_figures(figures);
  }
  return figures;
}

std::string SystemProbe::gpu_error() const {
  return state_->nvml ? state_->nvml->error() : "";
}

}  // namespace stepscope
