#pragma GCC visibility push(default)
#include <cupti.h>
#pragma GCC visibility pop

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "capture/cupti/record_buffer.h"
#include "capture/cupti/stand_in.h"

namespace {

using stepscope::detail::CuptiKernel;

std::atomic<std::int64_t> wall_clock_change_ns = 0;

std::uint64_t wall_clock() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count() +
                                    wall_clock_change_ns);
}

struct QueuedKernel {
  CuptiKernel* record;
  std::uint64_t true_end;
};

struct Buffer {
  std::uint8_t* memory = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::vector<QueuedKernel> kernels{};
};

struct State {
  std::recursive_mutex mutex;
  stand_in::Counts counts;
  CUpti_TimestampCallbackFunc now = wall_clock;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  CUpti_ActivityThreadIdType thread_ids = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  std::set<CUpti_ActivityKind> kinds;
  std::deque<Buffer> buffers;
  std::uint64_t busy_until = 0;
  std::uint32_t correlation = UINT32_MAX - 20;  // So that every run sees it wrap.
  std::size_t dropped = 0;
  std::uint32_t version = CUPTI_API_VERSION;
  stand_in::Kernels fate = stand_in::Kernels::right;
  std::int64_t kernels_to_spoil = 0;
  std::set<CUpti_CallbackId> muted_calls;
  bool were_calls_switched_off = false;
};

State& state() {
  static auto* const only = new State;
  return *only;
}

thread_local std::vector<std::pair<CUpti_ExternalCorrelationKind, std::uint64_t>> external_ids;

CUptiResult change(const auto& action) {
  const std::scoped_lock lock(state().mutex);
  action(state());
  return CUPTI_SUCCESS;
}

template <class Record>
void emit(State& cupti, const Record& record) {
  if (!cupti.kinds.contains(record.kind)) {
    return;
  }
  if (cupti.buffers.empty() ||
      cupti.buffers.back().used + sizeof(Record) > cupti.buffers.back().size) {
    Buffer fresh;
    std::size_t most_records = 0;
    cupti.request(&fresh.memory, &fresh.size, &most_records);
    if (fresh.memory == nullptr) {
      if (cupti.version < 27) {
        std::abort();
      }
      ++cupti.dropped;
      return;
    }
    cupti.buffers.push_back(fresh);
  }
  ++cupti.counts.records;
  Buffer& buffer = cupti.buffers.back();
  std::uint8_t* place = buffer.memory + std::exchange(buffer.used, buffer.used + sizeof(Record));
  std::memcpy(place, &record, sizeof(Record));
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    buffer.kernels.push_back({reinterpret_cast<CuptiKernel*>(place), cupti.busy_until});
  }
}

std::uint32_t emit_call(State& cupti, CUpti_CallbackId id, std::uint64_t start,
                        std::uint32_t result = 0) {
  ++cupti.correlation;
  if (cupti.muted_calls.contains(id)) {
    return cupti.correlation;
  }
  if (!external_ids.empty()) {
    emit(cupti, CUpti_ActivityExternalCorrelation{.kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                                  .externalKind = external_ids.back().first,
                                                  .externalId = external_ids.back().second,
                                                  .correlationId = cupti.correlation,
                                                  .reserved = 0});
  }
  const bool is_system = cupti.thread_ids == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  emit(cupti, CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_RUNTIME,
                                .cbid = id,
                                .start = start,
                                .end = cupti.now(),
                                .processId = 0,
                                .threadId = static_cast<std::uint32_t>(is_system ? ::gettid() : 1),
                                .correlationId = cupti.correlation,
                                .returnValue = result});
  return cupti.correlation;
}

CuptiKernel emit_launch(State& cupti, const char* name,
                        CUpti_CallbackId call = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000) {
  CuptiKernel kernel{};
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.name = name;
  kernel.streamId = 7;
  kernel.correlationId = emit_call(cupti, call, cupti.now());
  return kernel;
}

void run(State& cupti, CuptiKernel kernel, std::chrono::nanoseconds time) {
  using stand_in::Kernels;
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const auto length = static_cast<std::uint64_t>(time.count());
  kernel.start = std::max(cupti.busy_until, cupti.now());
  cupti.busy_until = kernel.start + length;
  if (cupti.now != wall_clock) {
    kernel.start += wall_clock() - cupti.now();
  }
  if (cupti.fate == Kernels::before_their_launch) {
    kernel.start -= kSecond / 2;
  } else if (cupti.fate == Kernels::in_future || cupti.kernels_to_spoil-- > 0) {
    kernel.start += 100'000 * kSecond;
  }
  kernel.end = kernel.start + length;
  if (cupti.fate != Kernels::unreported) {
    emit(cupti, kernel);
  }
}

void flush(State& cupti, bool is_forced) {
  cupti.counts.forced_flushes += is_forced ? 1 : 0;
  for (; !cupti.buffers.empty(); cupti.buffers.pop_front()) {
    const Buffer& buffer = cupti.buffers.front();
    for (const auto& [kernel, true_end] : buffer.kernels) {
      if (kernel->end != 0 && true_end > cupti.now()) {
        if (!is_forced) {
          return;
        }
        kernel->start = kernel->end = 0;
      }
    }
    cupti.complete(nullptr, 0, buffer.memory, buffer.size, buffer.used);
  }
}

}  // namespace

void stand_in::launch(const char* name, std::chrono::nanoseconds time) {
  change([&](State& cupti) { run(cupti, emit_launch(cupti, name), time); });
}

void stand_in::stand_in_launch(std::int64_t time_ns) {
  launch("gemm", std::chrono::nanoseconds(time_ns));
}

int stand_in::stand_in_enabled_kinds() {
  return static_cast<int>(counts().enabled_kinds);
}

void stand_in::launch_untimed(const char* name) {
  change([&](State& cupti) { emit(cupti, emit_launch(cupti, name)); });
}

void stand_in::launch_in_vain() {
  change([](State& cupti) {
    emit_call(cupti, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, cupti.now(), 1);
  });
}

void stand_in::capture_graph(int kernels) {
  change([&](State& cupti) {
    emit_call(cupti, CUPTI_RUNTIME_TRACE_CBID_cudaStreamBeginCapture_v10000, cupti.now());
    for (int kernel = 0; kernel < kernels; ++kernel) {
      emit_launch(cupti, nullptr);
    }
    emit_call(cupti, CUPTI_RUNTIME_TRACE_CBID_cudaStreamEndCapture_v10000, cupti.now());
  });
}

void stand_in::launch_graph(const char* name, int kernels) {
  change([&](State& cupti) {
    const CuptiKernel kernel =
        emit_launch(cupti, name, CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
    for (int node = 0; node < kernels && !cupti.were_calls_switched_off; ++node) {
      run(cupti, kernel, std::chrono::microseconds(1));
    }
  });
}

void stand_in::set_kernels(Kernels fate) {
  change([&](State& cupti) { cupti.fate = fate; });
}

void stand_in::move_wall_clock(std::chrono::nanoseconds change) {
  const std::scoped_lock lock(state().mutex);
  wall_clock_change_ns += change.count();
  state().busy_until = 0;
}

void stand_in::set_version(std::uint32_t version) {
  change([&](State& cupti) { cupti.version = version; });
}

void stand_in::synchronize() {
  std::uint64_t start = 0;
  std::uint64_t until = 0;
  change([&](State& cupti) {
    start = cupti.now();
    until = std::max(cupti.busy_until, start);
  });
  std::this_thread::sleep_for(std::chrono::nanoseconds(until - start));
  change([&](State& cupti) {
    emit_call(cupti, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, start);
  });
}

stand_in::Counts stand_in::counts() {
  const std::scoped_lock lock(state().mutex);
  Counts counts = state().counts;
  counts.buffers_held = std::ssize(state().buffers);
  counts.enabled_kinds = std::ssize(state().kinds);
  return counts;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUptiResult cuptiGetVersion(uint32_t* version) {
  return change([&](State& cupti) { *version = cupti.version; });
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
  *text = "a stand-in's error";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, uint32_t id, const char** name) {
  const std::map<uint32_t, const char*> names{
      {CUPTI_RUNTIME_TRACE_CBID_cudaStreamBeginCapture_v10000, "cudaStreamBeginCapture_v10000"},
      {CUPTI_RUNTIME_TRACE_CBID_cudaStreamEndCapture_v10000, "cudaStreamEndCapture_v10000"},
      {CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000, "cudaGraphLaunch_v10000"},
      {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, "cudaLaunchKernel_v7000"},
      {CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, "cudaDeviceSynchronize_v3020"}};
  *name = names.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc /*callback*/,
                           void* /*user*/) {
  const std::scoped_lock lock(state().mutex);
  return std::exchange(state().counts.has_subscriber, true)
             ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
             : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  return change([](State& cupti) { cupti.counts.has_subscriber = false; });
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  return change([&](State& cupti) { *type = cupti.thread_ids; });
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return change([&](State& cupti) { cupti.thread_ids = type; });
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  return change([&](State& cupti) { *time = cupti.now(); });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc now) {
  if (now == nullptr) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  return change([&](State& cupti) {
    cupti.kernels_to_spoil = cupti.counts.clocks_given++;
    cupti.now = now;
    cupti.busy_until = 0;
  });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return change([&](State& cupti) {
    cupti.request = request;
    cupti.complete = complete;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return change([&](State& cupti) { cupti.kinds.insert(kind); });
}

/// It takes the worst reading of the rules: kernels that are still queued lose their times.
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return change([&](State& cupti) {
    if (cupti.kinds.erase(kind) > 0 && kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
      cupti.were_calls_switched_off = true;
    }
    for (const Buffer& buffer : cupti.buffers) {
      for (const auto& [kernel, true_end] : buffer.kernels) {
        if (kernel->kind == kind && true_end > cupti.now()) {
          kernel->start = kernel->end = 0;
        }
      }
    }
  });
}

extern "C" [[gnu::visibility("default")]] CUptiResult cuptiActivityEnableRuntimeApi(
    CUpti_CallbackId id, uint8_t enable) {
  return change([&](State& cupti) {
    enable != 0 ? void(cupti.muted_calls.erase(id)) : void(cupti.muted_calls.insert(id));
  });
}

extern "C" [[gnu::visibility("default")]] CUptiResult cuptiActivityEnableDriverApi(
    CUpti_CallbackId /*id*/, uint8_t /*enable*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  return change([&](State& cupti) { flush(cupti, flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  return test::next_record(buffer, size, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  return change([&](State& cupti) { *dropped = std::exchange(cupti.dropped, 0); });
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                   uint64_t id) {
  external_ids.emplace_back(kind, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind /*kind*/,
                                                  uint64_t* id) {
  *id = external_ids.at(external_ids.size() - 1).second;
  external_ids.pop_back();
  return CUPTI_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
