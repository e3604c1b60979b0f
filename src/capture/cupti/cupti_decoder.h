#pragma once

#include <cupti.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/device_records.h"

namespace stepscope::detail {

/// Turns CUPTI's records into ours. It calls no driver, and its names last as long as it does.
class CuptiDecoder {
 public:
  /// As `cuptiGetCallbackName` has it. Null for a call that it does not know.
  using CallName = std::function<const char*(CUpti_CallbackDomain, CUpti_CallbackId)>;

  explicit CuptiDecoder(CallName call_name) : call_name_(std::move(call_name)) {}

  void add(const CUpti_Activity& record);
  DeviceRecords take();

 private:
  using Names = std::unordered_map<std::string, std::string, TextHash, std::equal_to<>>;

  void add_call(const CUpti_ActivityAPI& call, CUpti_CallbackDomain domain);
  void add_work(RangeKind kind, std::string_view name, const auto& record, std::int64_t bytes);
  void add_copy(const auto& copy);
  /// Empty for a call that is left out.
  std::string_view name_of_call(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  std::string_view name_of_kernel(const char* mangled);
  std::string_view keep(const std::string& name);
  std::int64_t widen(std::uint32_t correlation);

  CallName call_name_;
  DeviceRecords records_;
  /// By correlation. A call may come a buffer after its operator, so each is kept for two takes.
  std::unordered_map<std::int64_t, std::int64_t> operators_;
  std::unordered_map<std::int64_t, std::int64_t> earlier_operators_;
  std::int64_t last_correlation_ = 0;

  std::unordered_map<std::uint64_t, std::string> call_names_;
  Names names_;
  std::size_t name_bytes_ = 0;
};

}  // namespace stepscope::detail
