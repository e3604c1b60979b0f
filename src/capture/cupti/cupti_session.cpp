#include "capture/cupti/cupti_session.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <span>
#include <stdexcept>
#include <thread>
#include <utility>

#include "capture/cupti/activity_buffers.h"
#include "capture/cupti/cupti_clock.h"
#include "capture/cupti/cupti_records.h"

namespace stepscope::detail {
namespace {

// Not CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time.
constexpr std::array kWorkKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr std::array kCallKinds{CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

/// A graph's kernels go unreported once calls have been switched off and on. So from the first
/// graph on, calls stay on for the life of the process.
constinit std::atomic<bool> has_graphs{false};
/// Before CUDA 12.9, CUPTI may crash if it is refused a buffer.
constinit std::atomic<bool> may_refuse_buffers{false};

/// Never destroyed, since CUPTI's callbacks cannot be taken back.
ActivityBuffers& buffers() {
  static auto* const all = new ActivityBuffers;
  return *all;
}

// These two run inside the program's CUDA calls, so they only pass memory along.

void on_buffer_wanted(std::uint8_t** memory, std::size_t* size, std::size_t* most_records) {
  *memory = buffers().lend(events_clock_ns(), may_refuse_buffers);
  *size = *memory != nullptr ? ActivityBuffers::kBytesEach : 0;
  *most_records = 0;
}

void on_buffer_filled(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* memory,
                      std::size_t /*size*/, std::size_t valid_bytes) {
  buffers().take_back(memory, valid_bytes);
}

/// Subscribing is how CUPTI's clients find out about each other. Records need no subscription, and
/// ours is given up at once: if we kept it, a profiler that the program starts would get nothing.
bool has_subscriber(const CuptiApi& api) {
  static constinit std::mutex mutex;  // Or two of our threads would find each other.
  const std::scoped_lock lock(mutex);
  CUpti_SubscriberHandle subscriber = nullptr;
  const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  const CUptiResult result = api.subscribe(&subscriber, ignore, nullptr);
  if (result == CUPTI_SUCCESS) {
    api.unsubscribe(subscriber);
  }
  return result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

void enable_kinds(const CuptiApi& api, std::span<const CUpti_ActivityKind> kinds) {
  for (const CUpti_ActivityKind kind : kinds) {
    api.check(api.enable(kind), "cuptiActivityEnable");
  }
}

void disable_kinds(const CuptiApi& api, std::span<const CUpti_ActivityKind> kinds) {
  for (const CUpti_ActivityKind kind : kinds) {
    api.disable(kind);
  }
}

/// For a process with graphs, where the kinds stay on: all calls but a graph's launch.
void switch_single_calls(const CuptiApi& api, bool is_on) {
  if (api.enable_runtime_call == nullptr || api.enable_driver_call == nullptr) {
    return;
  }
  for (CUpti_CallbackId call = 1; call < CUPTI_RUNTIME_TRACE_CBID_SIZE; ++call) {
    if (call != CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000 &&
        call != CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_ptsz_v10000) {
      api.enable_runtime_call(call, is_on ? 1 : 0);
    }
  }
  for (CUpti_CallbackId call = 1; call < CUPTI_DRIVER_TRACE_CBID_SIZE; ++call) {
    if (call != CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch &&
        call != CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz) {
      api.enable_driver_call(call, is_on ? 1 : 0);
    }
  }
}

void leave_out_noisy_calls(const CuptiApi& api) {
  if (api.enable_runtime_call != nullptr && api.enable_driver_call != nullptr) {
    for (const CUpti_CallbackId call : kNoisyRuntimeCalls) {
      api.enable_runtime_call(call, 0);
    }
    for (const CUpti_CallbackId call : kNoisyDriverCalls) {
      api.enable_driver_call(call, 0);
    }
  }
}

/// CUPTI's own thread may hand the buffers back after the call has returned.
void force_flush(const CuptiApi& api) {
  constexpr int kMostMilliseconds = 100;
  const std::int64_t flush_ns = events_clock_ns();
  api.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  for (int waited = 0; waited < kMostMilliseconds && buffers().awaits_records(flush_ns); ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool is_about_graphs(const RuntimeCall& call) {
  return call.name.find("GraphLaunch") != std::string_view::npos ||
         call.name.find("BeginCapture") != std::string_view::npos;
}

}  // namespace

CuptiSession::CuptiSession(const CuptiApi& api, CuptiDecoder& decoder)
    : api_(&api), decoder_(&decoder), clock_(api) {
  require_ours(true);
  constexpr std::uint32_t kVersionInCuda129 = 27;
  std::uint32_t version = 0;
  may_refuse_buffers = api.version(&version) == CUPTI_SUCCESS && version >= kVersionInCuda129;
  api.check(api.set_buffer_callbacks(on_buffer_wanted, on_buffer_filled),
            "cuptiActivityRegisterCallbacks");
  if (has_graphs) {
    force_flush(api);  // Calls have stayed on since the last session.
  }
  api.get_thread_id_type(&earlier_thread_ids_);
  api.check(api.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
  buffers().set_read(true);
}

CuptiSession::~CuptiSession() {
  if (is_ours(true)) {
    switch_off();
    force_flush(*api_);
    // CUPTI may refuse to change it while calls are on.
    if (!has_graphs) {
      api_->set_thread_id_type(earlier_thread_ids_);
    }
  }
  buffers().set_read(false);
}

void CuptiSession::set_collecting(bool collecting) {
  if (!collecting) {
    awaited_until_ns_ = events_clock_ns();
    return;
  }
  awaited_until_ns_.reset();
  require_ours(!is_on_);
  if (!is_on_.exchange(true)) {
    enable_kinds(*api_, kWorkKinds);
    enable_kinds(*api_, kCallKinds);
    if (has_graphs) {
      switch_single_calls(*api_, true);
    }
    leave_out_noisy_calls(*api_);
  }
}

void CuptiSession::note_complete_until(std::int64_t time_ns) {
  if (awaited_until_ns_ && time_ns > *awaited_until_ns_) {
    awaited_until_ns_.reset();
    require_ours(true);
    switch_off();
  }
}

DeviceRecords CuptiSession::collect(DeviceFeed::Flush which) {
  require_ours(false);
  const bool is_forced = which == DeviceFeed::Flush::everything;
  const std::int64_t flush_ns = events_clock_ns();
  if (is_forced) {
    force_flush(*api_);
  } else if (buffers().in_use() > 0) {
    api_->flush(0);
  }
  DeviceRecords records = decode_filled_buffers(flush_ns);
  if (buffers().in_use() > ActivityBuffers::kMost) {
    throw std::runtime_error("CUPTI holds over 64 MiB of records of unfinished work");
  }
  const bool had_calls = !records.calls.empty();
  check_silence(records, flush_ns);
  require_ours(false);  // Or its clock would be taken for CUPTI's own.
  clock_.convert(records);
  if (had_calls && records.calls.empty()) {
    throw std::runtime_error("the times of CUPTI's records are not on its own clock");
  }
  if (std::ranges::any_of(records.calls, is_about_graphs)) {
    has_graphs = true;
  }
  if (std::size_t dropped = 0; api_->dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS) {
    records.dropped += static_cast<std::int64_t>(dropped);
  }
  if (is_forced) {
    records.complete_until_ns = flush_ns;
  }
  return records;
}

/// Records stop coming when another client has registered its buffers in the place of ours.
void CuptiSession::check_silence(const DeviceRecords& records, std::int64_t now_ns) {
  constexpr std::int64_t kSuspectAfterNs = 1'000'000'000;
  if (!is_on_ || records.size() > 0 || silent_since_ns_ == 0) {
    silent_since_ns_ = now_ns;
  } else if (now_ns - silent_since_ns_ > kSuspectAfterNs) {
    silent_since_ns_ = now_ns;
    require_ours(true);
  }
}

bool CuptiSession::is_ours(bool is_thorough) {
  if (!has_given_way_ && (has_foreign_clock(*api_) || (is_thorough && has_subscriber(*api_)))) {
    has_given_way_ = true;
  }
  return !has_given_way_;
}

void CuptiSession::require_ours(bool is_thorough) {
  if (!is_ours(is_thorough)) {
    throw std::runtime_error(kCuptiIsTaken);
  }
}

void CuptiSession::switch_off() {
  is_on_ = false;
  disable_kinds(*api_, kWorkKinds);
  has_graphs ? switch_single_calls(*api_, false) : disable_kinds(*api_, kCallKinds);
}

DeviceRecords CuptiSession::decode_filled_buffers(std::int64_t flush_ns) {
  std::int64_t broken_buffers = 0;
  const ActivityBuffers::Filled filled = buffers().take_filled(flush_ns);
  for (const std::span<std::uint8_t> buffer : filled.buffers) {
    CUpti_Activity* record = nullptr;
    CUptiResult status = CUPTI_SUCCESS;
    while (!buffer.empty() &&
           (status = api_->next_record(buffer.data(), buffer.size(), &record)) == CUPTI_SUCCESS) {
      decoder_->add(*record);
    }
    broken_buffers += status == CUPTI_ERROR_INVALID_KIND ? 1 : 0;
    buffers().reuse(buffer.data());
  }
  DeviceRecords records = decoder_->take();
  records.dropped += broken_buffers;  // At least a record each.
  records.complete_until_ns = filled.complete_until_ns;
  return records;
}

}  // namespace stepscope::detail
