#include "capture/cupti/cupti_decoder.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "capture/cupti/cupti_records.h"

namespace stepscope::detail {
namespace {

constexpr std::size_t kMostNameBytes = std::size_t{32} << 20U;

// By CUPTI's numbers, and spelt as in PyTorch's traces.
constexpr std::array kDirections{"<unknown>", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                 "AtoD",      "DtoA", "DtoD", "HtoH", "PtoP"};
constexpr std::array kMemoryKinds{"Unknown", "Pageable", "Pinned",        "Device",
                                  "Array",   "Managed",  "Device Static", "Managed Static"};

std::string word_for(const auto& words, std::size_t code) {
  return words[code < words.size() ? code : 0];
}

std::string demangled(const char* name) {
  // Any other name would be read as that of a type: a kernel "f" as "float".
  if (!std::string_view(name).starts_with("_Z")) {
    return name;
  }
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

/// "cudaLaunchKernel_v7000" is version 7000 of cudaLaunchKernel.
std::string_view without_version(std::string_view name) {
  const std::size_t suffix = name.rfind("_v");
  const bool is_version =
      suffix != std::string_view::npos &&
      name.find_first_not_of("0123456789", suffix + 2) == std::string_view::npos;
  return is_version ? name.substr(0, suffix) : name;
}

/// Libraries ask the driver thousands of questions. Triton and cuBLAS launch through it too.
bool is_telling_driver_call(std::string_view name) {
  return std::ranges::any_of(
      std::array{"Launch", "cuMem", "Synchronize", "BeginCapture", "EndCapture"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

}  // namespace

void CuptiDecoder::add_work(RangeKind kind, std::string_view name, const auto& record,
                            std::int64_t bytes) {
  // CUPTI leaves the times at zero when it ran out of room on the device, or was flushed or
  // switched off before the work had run.
  if (record.start == 0 || record.end < record.start) {
    records_.untimed_work.push_back(widen(record.correlationId));
    return;
  }
  records_.work.push_back({.kind = kind,
                           .name = name,
                           .start_ns = static_cast<std::int64_t>(record.start),
                           .end_ns = static_cast<std::int64_t>(record.end),
                           .stream = {.device = static_cast<std::int32_t>(record.deviceId),
                                      .stream = static_cast<std::int32_t>(record.streamId)},
                           .correlation = widen(record.correlationId),
                           .bytes = bytes});
}

void CuptiDecoder::add_copy(const auto& copy) {
  add_work(RangeKind::copy,
           keep("Memcpy " + word_for(kDirections, copy.copyKind) + " (" +
                word_for(kMemoryKinds, copy.srcKind) + " -> " +
                word_for(kMemoryKinds, copy.dstKind) + ")"),
           copy, static_cast<std::int64_t>(copy.bytes));
}

void CuptiDecoder::add(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      add_call(as<CUpti_ActivityAPI>(record), CUPTI_CB_DOMAIN_RUNTIME_API);
      break;
    case CUPTI_ACTIVITY_KIND_DRIVER:
      add_call(as<CUpti_ActivityAPI>(record), CUPTI_CB_DOMAIN_DRIVER_API);
      break;
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
      if (const auto& link = as<CUpti_ActivityExternalCorrelation>(record);
          link.externalKind == kOperatorIdKind) {
        operators_[widen(link.correlationId)] = static_cast<std::int64_t>(link.externalId);
      }
      break;
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      add_work(RangeKind::kernel, name_of_kernel(as<CuptiKernel>(record).name),
               as<CuptiKernel>(record), -1);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      add_copy(as<CuptiCopy>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      add_copy(as<CuptiPeerCopy>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = as<CuptiFill>(record);
      add_work(RangeKind::fill, keep("Memset (" + word_for(kMemoryKinds, fill.memoryKind) + ")"),
               fill, static_cast<std::int64_t>(fill.bytes));
      break;
    }
    default:
      break;
  }
}

DeviceRecords CuptiDecoder::take() {
  if (records_.calls.empty()) {
    return std::exchange(records_, {});
  }
  for (RuntimeCall& call : records_.calls) {
    for (const auto* operators : {&earlier_operators_, &operators_}) {
      if (const auto found = operators->find(call.correlation); found != operators->end()) {
        call.operator_start_ns = found->second;
      }
    }
  }
  earlier_operators_ = std::exchange(operators_, {});
  return std::exchange(records_, {});
}

void CuptiDecoder::add_call(const CUpti_ActivityAPI& call, CUpti_CallbackDomain domain) {
  const std::string_view name = name_of_call(domain, call.cbid);
  if (name.empty()) {
    operators_.erase(widen(call.correlationId));
  } else if (call.start == 0 || call.end < call.start) {
    ++records_.dropped;
  } else {
    records_.calls.push_back({.name = name,
                              .start_ns = static_cast<std::int64_t>(call.start),
                              .end_ns = static_cast<std::int64_t>(call.end),
                              .thread = call.threadId,
                              .correlation = widen(call.correlationId),
                              .has_failed = call.returnValue != 0});
  }
}

std::string_view CuptiDecoder::name_of_call(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  const auto [known, is_new] =
      call_names_.try_emplace((std::uint64_t{id} * 2) + (is_runtime ? 1 : 0));
  if (is_new) {
    const char* given = call_name_(domain, id);
    const std::string name = given != nullptr ? given : "CUDA call " + std::to_string(id);
    if (is_runtime ? std::ranges::count(kNoisyRuntimeCalls, id) == 0
                   : is_telling_driver_call(name)) {
      known->second = without_version(name);
    }
  }
  return known->second;
}

std::string_view CuptiDecoder::name_of_kernel(const char* mangled) {
  if (mangled == nullptr) {
    return "(unnamed kernel)";
  }
  if (const auto known = names_.find(std::string_view(mangled)); known != names_.end()) {
    return known->second;
  }
  if (name_bytes_ > kMostNameBytes) {
    return "(overflow: too many kernel names)";
  }
  const auto& [given, name] = *names_.emplace(mangled, demangled(mangled)).first;
  name_bytes_ += given.size() + name.size();
  return name;
}

std::string_view CuptiDecoder::keep(const std::string& name) {
  return names_.try_emplace(name, name).first->second;
}

/// CUPTI counts in 32 bits, which a busy job uses up in a day.
std::int64_t CuptiDecoder::widen(std::uint32_t correlation) {
  const auto ahead =
      static_cast<std::int32_t>(correlation - static_cast<std::uint32_t>(last_correlation_));
  return last_correlation_ = last_correlation_ == 0 ? correlation : last_correlation_ + ahead;
}

}  // namespace stepscope::detail
