#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "capture/cupti/cupti_api.h"
#include "capture/cupti/cupti_clock.h"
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
  /// Leaves CUPTI to the next client.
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
  /// Only `is_thorough` notices a client that has subscribed and left the clock alone.
  bool is_ours(bool is_thorough);
  void require_ours(bool is_thorough);
  void check_silence(const DeviceRecords& records, std::int64_t now_ns);
  void switch_off();
  DeviceRecords decode_filled_buffers(std::int64_t flush_ns);

  const CuptiApi* api_;
  CuptiDecoder* decoder_;
  CuptiClock clock_;
  CUpti_ActivityThreadIdType earlier_thread_ids_ = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  std::optional<std::int64_t> awaited_until_ns_;
  std::atomic<bool> is_on_{false};
  std::int64_t silent_since_ns_ = 0;
  std::atomic<bool> has_given_way_{false};
};

}  // namespace stepscope::detail
