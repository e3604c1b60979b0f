#include "profiling_options.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "enums.h"
#include "triggers.h"
#include "values.h"

namespace stepscope::python {
namespace {

// Each in its enum's order.
constexpr auto kTracePerNames = std::to_array<std::string_view>({"step", "cycle", "none", "epoch"});
constexpr auto kEngineNames = std::to_array<std::string_view>({"automatic", "native", "kineto"});
constexpr auto kActivityNames =
    std::to_array<std::string_view>({"cpu", "cuda", "xpu", "mtia", "hpu", "privateuse1"});

template <auto Field>
void set(ProfilingOptions& options, const py::object& value) {
  options.*Field = value.cast<std::remove_reference_t<decltype(options.*Field)>>();
}

void set_schedule(ProfilingOptions& options, const py::object& value) {
  options.schedule = to_schedule(value);
}

void set_trace_per(ProfilingOptions& options, const py::object& value) {
  options.trace_per = to_enum<TracePer>("trace_per", value, kTracePerNames);
}

void set_on_trace_ready(ProfilingOptions& options, const py::object& value) {
  options.on_trace_ready = [handler = hold(value)](Profiler& /*profiler*/) {
    const py::gil_scoped_acquire lock;
    (*handler)();
  };
}

void set_engine(ProfilingOptions& options, const py::object& value) {
  options.engine = to_enum<Engine>("engine", value, kEngineNames);
}

void set_activities(ProfilingOptions& options, const py::object& value) {
  options.activities = to_activities(value);
  if (options.activities.empty()) {
    throw std::invalid_argument(
        "stepscope: activities is empty; name the CPU, or use None for what the process uses");
  }
}

/// Python gives only the address, so that no Python object is used from our thread.
void set_store(ProfilingOptions& options, const py::object& value) {
  options.store = to_store(value);
}

void set_store_timeout(ProfilingOptions& options, const py::object& value) {
  options.store_timeout = std::chrono::duration<double>(value.cast<double>());
}

struct Option {
  std::string_view name;
  const char* expected;
  void (*set)(ProfilingOptions&, const py::object&);
};

constexpr const char* kFlag = "True or False";
constexpr const char* kCount = "a whole number, 0 or more";
constexpr const char* kText = "a string";
using Options = ProfilingOptions;

constexpr auto kOptions = std::to_array<Option>({
    {"schedule", "a Schedule or a function", set_schedule},
    {"record_shapes", kFlag, set<&Options::record_shapes>},
    {"record_values", kFlag, set<&Options::record_values>},
    {"profile_memory", kFlag, set<&Options::profile_memory>},
    {"memory_steps", kCount, set<&Options::memory_steps>},
    {"with_flops", kFlag, set<&Options::with_flops>},
    {"with_stack", kFlag, set<&Options::with_stack>},
    {"output_dir", "a path", set<&Options::output_dir>},
    {"trace_per", kText, set_trace_per},
    {"gzip", kFlag, set<&Options::gzip>},
    {"on_trace_ready", "a function", set_on_trace_ready},
    {"overhead_budget", "a fraction", set<&Options::overhead_budget>},
    {"max_event_bytes", kCount, set<&Options::max_event_bytes>},
    {"max_keys", kCount, set<&Options::max_keys>},
    {"max_disk_bytes", kCount, set<&Options::max_disk_bytes>},
    {"engine", kText, set_engine},
    {"activities", "a list of ProfilerActivity", set_activities},
    {"rank", kCount, set<&Options::rank>},
    {"worker_name", kText, set<&Options::worker_name>},
    {"acc_events", kFlag, set<&Options::acc_events>},
    {"step_rows", kFlag, set<&Options::step_rows>},
    {"with_modules", kFlag, set<&Options::with_modules>},
    {"peak", "a Peak", set<&Options::peak>},
    {"nvtx", kFlag, set<&Options::nvtx>},
    {"world_size", kCount, set<&Options::world_size>},
    {"store", "a TCPStore or a FileStore", set_store},
    {"store_timeout", "a number of seconds", set_store_timeout},
    {"thin_traces", kFlag, set<&Options::thin_traces>},
    {"sample_rate", "a number of samples a second", set<&Options::sample_rate>},
    {"with_source", kFlag, set<&Options::with_source>},
    {"with_mfu", kFlag, set<&Options::with_mfu>},
    {"log_metrics", kFlag, set<&Options::log_metrics>},
    {"prometheus_file", "a path", set<&Options::prometheus_file>},
});

}  // namespace

RankStore to_store(const py::object& address) {
  return py::isinstance<py::tuple>(address)
             ? std::apply(RankStore::tcp, address.cast<std::pair<std::string, int>>())
             : RankStore::file(address.cast<std::filesystem::path>());
}

std::set<ProfilerActivity> to_activities(const py::handle& names) {
  std::set<ProfilerActivity> activities;
  for (const py::handle name : names) {
    activities.insert(to_enum<ProfilerActivity>("activities", name, kActivityNames));
  }
  return activities;
}

ProfilingOptions to_profiling_options(const py::dict& arguments) {
  ProfilingOptions options;
  for (const auto& [name, value] : arguments) {
    const auto* option = std::ranges::find(kOptions, name.cast<std::string>(), &Option::name);
    if (option == kOptions.end()) {
      std::array<std::string_view, kOptions.size()> names;
      std::ranges::transform(kOptions, names.begin(), &Option::name);
      throw py::type_error("stepscope: there is no option " + describe(name) + "; use one of " +
                           joined(names));
    }
    try {
      if (!value.is_none()) {
        option->set(options, py::reinterpret_borrow<py::object>(value));
      }
    } catch (const py::cast_error&) {
      throw py::type_error("stepscope: " + std::string(option->name) + " is " + describe(value) +
                           "; use " + option->expected);
    }
  }
  return options;
}

}  // namespace stepscope::python
