#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "capture/cupti/cupti_api.h"
#include "capture/cupti/cupti_decoder.h"
#include "capture/cupti/device_feed.h"

namespace stepscope::detail {

/// Our time as CUPTI's one client: every call that changes its state. `collect` may overlap
/// the other two, but not itself, and they not each other.
class CuptiSession {
 public:
  /// Throws `std::runtime_error`, whose text completes "because". `decoder` must outlive the
  /// records.
  CuptiSession(const CuptiApi& api, CuptiDecoder& decoder);
  CuptiSession(const CuptiSession&) = delete;
  CuptiSession& operator=(const CuptiSession&) = delete;
  /// Leaves CUPTI to the next client, with our clock.
  ~CuptiSession();

  /// CUPTI does not promise to report work that is still queued when its kind is disabled. So
  /// that waits until `note_complete_until` has passed this moment.
  void set_collecting(bool collecting);
  void note_complete_until(std::int64_t time_ns);
  DeviceRecords collect(DeviceFeed::Flush which);

 private:
  void leave();

  const CuptiApi* api_;
  CuptiDecoder* decoder_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  CUpti_ActivityThreadIdType earlier_thread_ids_ = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  std::optional<std::int64_t> awaited_until_ns_;
  bool records_calls_ = false;
  /// A graph's kernels go unreported once calls have been switched off and on, so they stay on.
  std::atomic<bool> has_graphs_{false};
};

}  // namespace stepscope::detail
