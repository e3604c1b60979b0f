#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "capture/cupti/cupti_api.h"
#include "capture/cupti/cupti_decoder.h"
#include "capture/cupti/device_feed.h"

namespace stepscope::detail {

/// Our time as CUPTI's one client: every call that changes its state. `collect` may overlap
/// the others, but not itself, and they not each other.
///
/// When CUPTI cannot be used, they throw `std::runtime_error`, whose text completes "because".
class CuptiSession {
 public:
  /// `decoder` must outlive the records.
  CuptiSession(const CuptiApi& api, CuptiDecoder& decoder);
  CuptiSession(const CuptiSession&) = delete;
  CuptiSession& operator=(const CuptiSession&) = delete;
  /// Leaves CUPTI to the next client, with our clock.
  ~CuptiSession();

  /// CUPTI does not promise to report work that is still queued when its kind is disabled. So
  /// switching off waits until `note_complete_until` has passed this moment.
  void set_collecting(bool collecting);
  void note_complete_until(std::int64_t time_ns);
  [[nodiscard]] bool waits_to_switch_off() const { return awaited_until_ns_.has_value(); }
  DeviceRecords collect(DeviceFeed::Flush which);
  /// From now on CUPTI is left as it is, since another client records with it.
  void give_way() { has_given_way_ = true; }

 private:
  bool is_ours();
  void require_ours();
  void switch_off();
  DeviceRecords decode_filled_buffers(std::int64_t flush_ns);

  const CuptiApi* api_;
  CuptiDecoder* decoder_;
  CUpti_ActivityThreadIdType earlier_thread_ids_ = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  std::optional<std::int64_t> awaited_until_ns_;
  std::atomic<bool> has_given_way_{false};
};

}  // namespace stepscope::detail
