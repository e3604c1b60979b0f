#pragma once

#include <cstddef>
#include <cstdint>

#include "capture/cupti/cupti_records.h"

namespace test {

inline std::size_t size_of(const CUpti_Activity& record) {
  using namespace stepscope::detail;
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return sizeof(CuptiKernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sizeof(CuptiCopy);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CuptiFill);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
      return sizeof(CUpti_ActivityExternalCorrelation);
    default:
      return sizeof(CUpti_ActivityAPI);
  }
}

/// As `cuptiActivityGetNextRecord`.
inline CUptiResult next_record(std::uint8_t* buffer, std::size_t size, CUpti_Activity** record) {
  std::uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + size_of(**record);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

}  // namespace test
