#include <libkineto.h>
#include <output_base.h>
#include <stepscope/profiler.h>
#include <torch/csrc/Export.h>
#if __has_include(<torch/csrc/profiler/standalone/privateuse1_profiler.h>)
#include <torch/csrc/profiler/standalone/privateuse1_profiler.h>
#endif

#include <algorithm>
#include <chrono>
#include <mutex>
#include <vector>

#include "capture/kineto/made_up_device.h"

namespace test {
namespace {

using libkineto::ActivityType;

struct Record {
  ActivityType type;
  std::string name;
  std::int64_t start_ns;
  std::int64_t end_ns;
  std::int32_t correlation = 0;
  std::int32_t thread = 0;        ///< 0 on the device.
  std::uint64_t operator_id = 0;  ///< Kineto's id of the innermost operator.
};

struct Trace {
  std::mutex mutex;
  std::vector<Record> records;
  bool is_open = false;
  bool is_full = false;
  std::int64_t kernels_to_spoil = 0;
  std::int32_t last_correlation = 0;
  std::int64_t busy_until_ns = 0;
};
Trace trace;

thread_local std::vector<std::uint64_t> open_operators;
thread_local std::vector<std::uint64_t> open_user_ranges;

std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void add(Record record) {
  trace.is_full = trace.is_full || std::ssize(trace.records) >= tracer().room;
  // Kineto lists runtime calls even if it was not asked for the device.
  const bool is_wanted = tracer().is_tracing || record.type == ActivityType::PRIVATEUSE1_RUNTIME;
  if (trace.is_open && is_wanted && !trace.is_full) {
    trace.records.push_back(std::move(record));
  }
}

Record add_call(const char* name) {
  const std::int64_t start_ns = now_ns();
  Record call{.type = ActivityType::PRIVATEUSE1_RUNTIME,
              .name = name,
              .start_ns = start_ns,
              .end_ns = now_ns(),
              .correlation = ++trace.last_correlation,
              .thread = libkineto::systemThreadId(),
              .operator_id = open_operators.empty() ? 0 : open_operators.back()};
  // CUPTI's first buffer is asked for inside the first call. The record has no correlation id.
  if (trace.records.empty()) {
    add({ActivityType::OVERHEAD, "Activity Buffer Request", call.start_ns, call.end_ns + 1, 0, -1});
  }
  add(call);
  return call;
}

void add_work(const Record& call, ActivityType type, const std::string& name) {
  constexpr std::int64_t kLatencyNs = 20'000;
  constexpr std::int64_t kOtherClockNs = 100'000'000'000'000;
  const bool is_spoiled = type == ActivityType::CONCURRENT_KERNEL && trace.kernels_to_spoil-- > 0;
  std::int64_t start_ns = std::max(trace.busy_until_ns, call.end_ns + kLatencyNs);
  const std::int64_t length_ns = tracer().work_ns;
  trace.busy_until_ns = start_ns + length_ns;
  start_ns -= is_spoiled ? kOtherClockNs : 0;
  add({type, name, start_ns, start_ns + length_ns, call.correlation, 0, call.operator_id});
  if (!open_user_ranges.empty()) {
    // It has its range's id, which may be a launch's too, and gets its name from that range.
    const std::uint64_t range = open_user_ranges.back();
    add({ActivityType::GPU_USER_ANNOTATION, "", start_ns, start_ns + length_ns,
         static_cast<std::int32_t>(range)});
  }
}

class Window final : public libkineto::IActivityProfilerSession {
 public:
  /// Like CUPTI, it collects from the moment when Kineto is prepared.
  explicit Window(bool has_device) {
    const std::scoped_lock lock(trace.mutex);
    trace.records.clear();
    trace.is_open = true;
    trace.is_full = false;
    tracer().is_tracing = has_device;
    tracer().windows += has_device ? 1 : 0;
    trace.kernels_to_spoil = tracer().spoiled_kernels > 0 ? tracer().spoiled_kernels++ : 0;
  }

  void start() override {}
  void stop() override {
    const std::scoped_lock lock(trace.mutex);
    trace.is_open = tracer().is_tracing = false;
  }

  void processTrace(libkineto::ActivityLogger&) override {}
  void processTrace(libkineto::ActivityLogger& logger, libkineto::getLinkedActivityCallback find,
                    std::int64_t start_ns, std::int64_t end_ns) override {
    for (const Record& record : trace.records) {
      if (record.start_ns < start_ns || record.end_ns > end_ns) {
        continue;
      }
      const bool is_annotation = record.type == ActivityType::GPU_USER_ANNOTATION;
      buffer_->emplace_activity(buffer_->span, record.type,
                                is_annotation ? find(record.correlation)->name() : record.name);
      libkineto::GenericTraceActivity& activity = *buffer_->activities.back();
      activity.startTime = record.start_ns + tracer().clock_error_ns;
      activity.endTime = record.end_ns + tracer().clock_error_ns;
      activity.id = record.correlation;
      activity.resource = record.thread != 0 ? record.thread : 7;
      if (record.operator_id != 0) {
        activity.linked = find(static_cast<std::int32_t>(record.operator_id));
      }
      if (!is_annotation && record.correlation != 0) {
        activity.flow.id = static_cast<std::uint32_t>(record.correlation);
        activity.flow.type = libkineto::kLinkAsyncCpuGpu;
        activity.flow.start = record.thread != 0;
      }
      activity.log(logger);
    }
  }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override {
    return std::move(buffer_);
  }

  void pushCorrelationId(std::uint64_t id) override { open_operators.push_back(id); }
  void popCorrelationId() override { pop(open_operators); }
  void pushUserCorrelationId(std::uint64_t id) override { open_user_ranges.push_back(id); }
  void popUserCorrelationId() override { pop(open_user_ranges); }

  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }

 private:
  static void pop(std::vector<std::uint64_t>& ids) { ids.resize(ids.empty() ? 0 : ids.size() - 1); }

  std::unique_ptr<libkineto::CpuTraceBuffer> buffer_ =
      std::make_unique<libkineto::CpuTraceBuffer>();
};

class Tracer final : public libkineto::IActivityProfiler {
 public:
  using Types = std::set<ActivityType>;

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] const Types& availableActivities() const override { return types_; }
  std::unique_ptr<libkineto::IActivityProfilerSession> configure(
      const Types& types, const libkineto::Config&) override {
    return std::make_unique<Window>(types.contains(ActivityType::CONCURRENT_KERNEL));
  }
  std::unique_ptr<libkineto::IActivityProfilerSession> configure(
      std::int64_t, std::int64_t, const Types& types, const libkineto::Config& config) override {
    return configure(types, config);
  }

 private:
  std::string name_ = "made up";
  Types types_{ActivityType::CONCURRENT_KERNEL};
};

// In the way that the release asks of a vendor.
#ifdef REGISTER_PRIVATEUSE1_PROFILER
REGISTER_PRIVATEUSE1_PROFILER(Tracer);
#else
[[maybe_unused]] const bool has_tracer = [] {
  libkineto::api().registerProfilerFactory([] { return std::make_unique<Tracer>(); });
  return true;
}();
#endif

}  // namespace

void launch(DeviceWork kind, const std::string& name) {
  const std::scoped_lock lock(trace.mutex);
  tracer().fill_kernels += name == "fill_kernel" ? 1 : 0;
  if (kind == DeviceWork::kernel) {
    add_work(add_call("madeupLaunchKernel"), ActivityType::CONCURRENT_KERNEL, name);
  } else if (kind == DeviceWork::copy) {
    add_work(add_call("madeupMemcpyAsync"), ActivityType::GPU_MEMCPY, name);
  } else {
    add_work(add_call("madeupMemsetAsync"), ActivityType::GPU_MEMSET, name);
  }
}

void launch_graph(int kernels) {
  const std::scoped_lock lock(trace.mutex);
  for (const Record call = add_call("madeupGraphLaunch"); kernels > 0; --kernels) {
    add_work(call, ActivityType::CONCURRENT_KERNEL, "graph_kernel");
  }
}

void synchronize() {
  const std::scoped_lock lock(trace.mutex);
  const Record call = add_call("madeupDeviceSynchronize");
  while (now_ns() <= trace.busy_until_ns) {
  }
  add({ActivityType::CUDA_SYNC, "Context Sync", call.start_ns, now_ns(), call.correlation, 0,
       call.operator_id});
}

TracerState& tracer() {
  static TracerState state;
  return state;
}

void reset_tracer() {
  tracer() = {};
  stepscope::Profiler profiler({.activities = {stepscope::ProfilerActivity::privateuse1}});
  profiler.start();
  launch(DeviceWork::kernel, "first_kernel");
  profiler.stop();
  tracer() = {};
}

}  // namespace test

namespace torch::autograd::profiler {

/// LibTorch's own asks only Kineto's tracers for GPUs. A program's definition comes before it.
// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage)
TORCH_API bool isKinetoStopped() {
  const std::scoped_lock lock(test::trace.mutex);
  return test::trace.is_full;
}

}  // namespace torch::autograd::profiler
