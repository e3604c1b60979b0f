#include "capture/cupti/cupti_session.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "capture/cupti/activity_buffers.h"
#include "capture/cupti/cupti_records.h"

namespace stepscope::detail {
namespace {

// Not CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time.
constexpr std::array kWorkKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr std::array kCallKinds{CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

/// Never destroyed, since CUPTI's callbacks cannot be taken back.
ActivityBuffers& buffers() {
  static auto* const all = new ActivityBuffers;
  return *all;
}

/// CUPTI converts the device's times to this clock, so all events share one.
std::uint64_t events_clock() {
  static const Clock clock = Clock::calibrated();
  return static_cast<std::uint64_t>(clock.now());
}

std::int64_t now_ns() {
  return static_cast<std::int64_t>(events_clock());
}

// These two run inside the program's CUDA calls, so they only pass memory along.

void on_buffer_wanted(std::uint8_t** memory, std::size_t* size, std::size_t* most_records) {
  *memory = buffers().lend(now_ns());
  *size = *memory != nullptr ? ActivityBuffers::kBytesEach : 0;
  *most_records = 0;
}

void on_buffer_filled(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* memory,
                      std::size_t /*size*/, std::size_t valid_bytes) {
  buffers().take_back(memory, valid_bytes);
}

void on_callback(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                 const void* /*data*/) {}

/// Each further registration is reported to spoil the times of a kernel, so ours is left in place.
void give_clock(const CuptiApi& api) {
  constexpr std::int64_t kSameClockNs = 1'000'000'000;
  std::uint64_t theirs = 0;
  if (api.timestamp(&theirs) != CUPTI_SUCCESS ||
      std::abs(static_cast<std::int64_t>(theirs) - now_ns()) > kSameClockNs) {
    api.check(api.set_clock(events_clock), "cuptiActivityRegisterTimestampCallback");
  }
}

void switch_kinds(const CuptiApi& api, std::span<const CUpti_ActivityKind> kinds, bool on) {
  for (const CUpti_ActivityKind kind : kinds) {
    api.check(on ? api.enable(kind) : api.disable(kind),
              on ? "cuptiActivityEnable" : "cuptiActivityDisable");
  }
}

/// CUPTI's own thread may hand the buffers back after the call has returned.
void force_flush(const CuptiApi& api) {
  constexpr int kMostMilliseconds = 100;
  const std::int64_t flush_ns = now_ns();
  api.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  for (int waited = 0; waited < kMostMilliseconds && buffers().awaits_records(flush_ns); ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void discard_filled_buffers() {
  for (const std::span<std::uint8_t> buffer : buffers().take_filled(0).buffers) {
    buffers().reuse(buffer.data());
  }
}

bool is_about_graphs(const RuntimeCall& call) {
  return call.name.ends_with("GraphLaunch") || call.name.ends_with("BeginCapture");
}

}  // namespace

CuptiSession::CuptiSession(const CuptiApi& api, CuptiDecoder& decoder)
    : api_(&api), decoder_(&decoder) {
  // No callback is enabled. Subscribing is how CUPTI's clients find out about each other.
  api.check(api.subscribe(&subscriber_, on_callback, nullptr), "cuptiSubscribe");
  try {
    api.get_thread_id_type(&earlier_thread_ids_);
    api.check(api.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
    give_clock(api);
    discard_filled_buffers();
    api.check(api.set_buffer_callbacks(on_buffer_wanted, on_buffer_filled),
              "cuptiActivityRegisterCallbacks");
    set_collecting(true);  // So that a refusal comes now, and not in the middle of a run.
    set_collecting(false);
    note_complete_until(DeviceRecords::kAllComplete);
  } catch (...) {
    leave();
    throw;
  }
}

CuptiSession::~CuptiSession() {
  leave();
}

void CuptiSession::set_collecting(bool collecting) {
  if (collecting && !std::exchange(awaited_until_ns_, std::nullopt)) {
    switch_kinds(*api_, kWorkKinds, true);
  } else if (!collecting) {
    awaited_until_ns_ = now_ns();
  }
  if (collecting == records_calls_ || (!collecting && has_graphs_)) {
    return;
  }
  switch_kinds(*api_, kCallKinds, collecting);
  records_calls_ = collecting;
  if (collecting && api_->enable_runtime_call != nullptr && api_->enable_driver_call != nullptr) {
    for (const CUpti_CallbackId call : kNoisyRuntimeCalls) {
      api_->enable_runtime_call(call, 0);
    }
    for (const CUpti_CallbackId call : kNoisyDriverCalls) {
      api_->enable_driver_call(call, 0);
    }
  }
}

void CuptiSession::note_complete_until(std::int64_t time_ns) {
  if (awaited_until_ns_ && time_ns > *awaited_until_ns_) {
    awaited_until_ns_.reset();
    for (const CUpti_ActivityKind kind : kWorkKinds) {
      api_->disable(kind);
    }
  }
}

DeviceRecords CuptiSession::collect(DeviceFeed::Flush which) {
  const bool is_forced = which == DeviceFeed::Flush::everything;
  const std::int64_t flush_ns = now_ns();
  if (is_forced) {
    force_flush(*api_);
  } else if (!buffers().is_idle()) {
    api_->flush(0);
  }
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
  if (std::ranges::any_of(records.calls, is_about_graphs)) {
    has_graphs_ = true;
  }
  if (std::size_t dropped = 0; api_->dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS) {
    records.dropped += static_cast<std::int64_t>(dropped);
  }
  records.complete_until_ns = is_forced ? flush_ns : filled.complete_until_ns;
  return records;
}

void CuptiSession::leave() {
  for (const auto kinds : {std::span<const CUpti_ActivityKind>(kWorkKinds), {kCallKinds}}) {
    for (const CUpti_ActivityKind kind : kinds) {
      api_->disable(kind);
    }
  }
  force_flush(*api_);
  discard_filled_buffers();
  buffers().shrink();
  api_->set_thread_id_type(earlier_thread_ids_);
  api_->unsubscribe(subscriber_);
}

}  // namespace stepscope::detail
