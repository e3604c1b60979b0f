#pragma once

#include <cupti.h>

#include <cstdint>

namespace stepscope::detail {

/// The functions that we call. They are looked up at run time, so stepscope loads without CUDA.
struct CuptiApi {
  decltype(&cuptiGetVersion) version = nullptr;
  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiGetThreadIdType) get_thread_id_type = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) set_buffer_callbacks = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
  decltype(&cuptiActivityPushExternalCorrelationId) push_external_id = nullptr;
  decltype(&cuptiActivityPopExternalCorrelationId) pop_external_id = nullptr;
  // `cuptiActivityEnableRuntimeApi` and its twin. Null in early releases of CUDA 12.
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, std::uint8_t) = nullptr;
  CUptiResult (*enable_runtime_call)(CUpti_CallbackId, std::uint8_t) = nullptr;

  /// Throws `std::runtime_error` unless `result` is success.
  void check(CUptiResult result, const char* call) const;
};

/// The copy that LibTorch has loaded, if it has one. It is never unloaded. Throws
/// `std::runtime_error`, whose text completes "because".
CuptiApi load_cupti();

}  // namespace stepscope::detail
