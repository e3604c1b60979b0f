// The process's one CUPTI client, which the profiler and the flight recorder may both read.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/background_thread.h"
#include "capture/cupti/cupti_clock.h"
#include "capture/cupti/cupti_records.h"
#include "capture/cupti/cupti_session.h"
#include "capture/cupti/device_feed.h"
#include "capture/cupti/hand_over.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

constexpr std::chrono::milliseconds kTick(100);

/// Records that a feed has not taken yet.
class Inbox {
 public:
  void add(const DeviceRecords& more) {
    constexpr std::size_t kMostRecords = std::size_t{1} << 20U;
    const std::scoped_lock lock(mutex_);
    DeviceRecords& kept = records_ ? *records_ : records_.emplace();
    kept.dropped += more.dropped;
    kept.complete_until_ns = more.complete_until_ns;
    if (kept.size() + more.size() > kMostRecords) {
      kept.dropped += static_cast<std::int64_t>(more.size());
      return;
    }
    kept.calls.insert(kept.calls.end(), more.calls.begin(), more.calls.end());
    kept.work.insert(kept.work.end(), more.work.begin(), more.work.end());
    kept.untimed_work.insert(kept.untimed_work.end(), more.untimed_work.begin(),
                             more.untimed_work.end());
  }

  std::optional<DeviceRecords> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(records_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::optional<DeviceRecords> records_;
};

/// Set while a session is open, for the operators' threads.
constinit std::atomic<const CuptiApi*> open_api{nullptr};
/// The same, but it stays, so that what was pushed can be popped.
constinit std::atomic<const CuptiApi*> loaded_api{nullptr};

/// Never destroyed: records name its strings, and CUDA may be gone when destructors run.
class Collector {
 public:
  static Collector& instance() {
    static auto* const collector = new Collector;
    return *collector;
  }

  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }
  [[nodiscard]] std::int64_t cost_ns() const { return cost_ns_; }
  [[nodiscard]] std::string failure() const {
    if (!has_failed_) {
      return {};
    }
    const std::scoped_lock lock(failure_mutex_);
    return failure_;
  }

  [[nodiscard]] bool is_taken() const { return !is_inherited() && has_foreign_clock(api_); }

  void join(Inbox& inbox) {
    if (is_inherited()) {
      throw std::runtime_error("CUDA cannot be used in a child that was forked after it started");
    }
    const std::scoped_lock membership(membership_mutex_);
    const std::scoped_lock lock(collecting_mutex_, switching_mutex_);
    if (inboxes_.empty()) {
      session_.emplace(api_, decoder_);
      has_failed_ = false;
      open_api = &api_;
      thread_.emplace([this] { tick(); }, kTick);
    }
    inboxes_.push_back(&inbox);
  }

  void leave(Inbox& inbox) {
    const std::scoped_lock membership(membership_mutex_);
    if (inboxes_.size() == 1) {
      thread_.reset();
    }
    const std::scoped_lock lock(collecting_mutex_, switching_mutex_);
    std::erase(inboxes_, &inbox);
    if (inboxes_.empty() && !is_exiting_) {
      open_api = nullptr;
      session_.reset();
    }
  }

  void count_collecting(bool collecting) {
    const std::scoped_lock lock(switching_mutex_);
    collecting_feeds_ += collecting ? 1 : -1;
    if (collecting_feeds_ == (collecting ? 1 : 0)) {
      with_session([&](CuptiSession& session) { session.set_collecting(collecting); });
    }
    if (collecting_feeds_ == 0 && thread_ && !std::exchange(is_hurrying_, true)) {
      thread_->post([this] { hurry_to_switch_off(); });
    }
  }

  void give_way() {
    const std::scoped_lock lock(switching_mutex_);
    with_session([&](CuptiSession& session) {
      session.give_way();
      fail(kCuptiIsTaken);
    });
  }

  void hand_over() {
    if (is_inherited()) {
      return;
    }
    const std::scoped_lock collecting(collecting_mutex_);
    deliver_queued_work();
    const std::scoped_lock switching(switching_mutex_);
    if (session_ && !is_exiting_) {
      fail(kCuptiIsTaken);
      session_.reset();
    }
  }

  void flush(DeviceFeed::Flush which) {
    const std::scoped_lock lock(collecting_mutex_);
    deliver(which);
  }

 private:
  Collector() {
    loaded_api = &api_;
    if (std::atexit([] { instance().end_for_exit(); }) != 0) {
      throw std::runtime_error("an exit handler could not be added");
    }
  }

  /// Hold one of the two locks. It does nothing once the session cannot be used.
  void with_session(const auto& action) {
    try {
      if (session_ && !is_exiting_ && !has_failed_) {
        action(*session_);
      }
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }

  void fail(const char* cause) {
    const std::scoped_lock lock(failure_mutex_);
    failure_ = cause;
    has_failed_ = true;
    open_api = nullptr;
  }

  /// Returns the time until which records are complete.
  std::int64_t deliver(DeviceFeed::Flush which) {
    // What CUPTI adds to the program's calls cannot be timed from here, so it is estimated.
    constexpr std::int64_t kNsForEachRecord = 2000;
    DeviceRecords records{.complete_until_ns = DeviceRecords::kAllComplete};
    with_session([&](CuptiSession& session) { records = session.collect(which); });
    cost_ns_ += kNsForEachRecord * static_cast<std::int64_t>(records.size());
    for (Inbox* inbox : inboxes_) {
      inbox->add(records);
    }
    // If the lock is taken, the next delivery does it.
    if (const std::unique_lock lock(switching_mutex_, std::try_to_lock); lock) {
      with_session(
          [&](CuptiSession& session) { session.note_complete_until(records.complete_until_ns); });
    }
    return records.complete_until_ns;
  }

  /// For our last chance to read CUPTI. The host is often ahead of the device, but the device may
  /// also be stuck, so the wait is short.
  void deliver_queued_work() {
    constexpr std::int64_t kLongestWaitNs = 2'000'000'000;
    const std::int64_t asked_ns = events_clock_ns();
    while (deliver(DeviceFeed::Flush::finished) < asked_ns &&
           events_clock_ns() - asked_ns < kLongestWaitNs) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    deliver(DeviceFeed::Flush::everything);
  }

  /// Until CUPTI is off it slows the steps that are not recorded, so the next tick is too late.
  void hurry_to_switch_off() noexcept {
    using std::chrono::milliseconds;
    for (milliseconds pause(1);; pause *= 2) {
      {
        const std::scoped_lock lock(switching_mutex_);
        is_hurrying_ = false;
        with_session([&](const CuptiSession& session) {
          is_hurrying_ = pause < kTick && session.waits_to_switch_off();
        });
        if (!is_hurrying_) {
          return;
        }
      }
      tick();
      std::this_thread::sleep_for(pause);
    }
  }

  void tick() noexcept {
    const std::int64_t start_ns = thread_cpu_ns();
    try {
      flush(DeviceFeed::Flush::finished);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // CUPTI counts what it drops once the buffers have run out.
    }
    cost_ns_ += thread_cpu_ns() - start_ns;
  }

  /// The driver shuts down soon after, and must not be called then.
  void end_for_exit() {
    if (is_inherited()) {
      return;
    }
    // A signal handler that calls exit() may have interrupted the holder.
    if (const std::unique_lock lock(collecting_mutex_, std::chrono::seconds(1)); lock) {
      deliver_queued_work();
      is_exiting_ = true;  // Before the collector's thread can have the lock.
    }
    is_exiting_ = true;
    open_api = nullptr;
  }

  const std::uint32_t generation_ = fork_generation();
  const CuptiApi api_ = load_cupti();
  CuptiDecoder decoder_{[this](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const char* name = nullptr;
    return api_.callback_name(domain, id, &name) == CUPTI_SUCCESS ? name : nullptr;
  }};

  std::mutex membership_mutex_;
  // Two, so that a step never waits for decoding. Changing the session takes both.
  std::timed_mutex collecting_mutex_;
  std::mutex switching_mutex_;
  std::optional<CuptiSession> session_;
  std::vector<Inbox*> inboxes_;
  int collecting_feeds_ = 0;
  bool is_hurrying_ = false;
  std::atomic<bool> is_exiting_{false};
  std::atomic<std::int64_t> cost_ns_{0};
  mutable std::mutex failure_mutex_;
  std::string failure_;
  std::atomic<bool> has_failed_{false};
  std::optional<BackgroundThread> thread_;
};

class CuptiFeed final : public DeviceFeed {
 public:
  CuptiFeed() { collector_->join(inbox_); }
  CuptiFeed(const CuptiFeed&) = delete;
  CuptiFeed& operator=(const CuptiFeed&) = delete;
  ~CuptiFeed() override {
    if (collector_->is_inherited()) {
      return;
    }
    CuptiFeed::set_collecting(false);
    collector_->leave(inbox_);
  }

  void set_collecting(bool collecting) override {
    if (std::exchange(is_collecting_, collecting) != collecting) {
      collector_->count_collecting(collecting);
    }
  }
  void flush(Flush which) override { collector_->flush(which); }
  std::optional<DeviceRecords> take() override { return inbox_.take(); }
  [[nodiscard]] std::int64_t cost_ns() const override {
    return collector_->cost_ns() - earlier_cost_ns_;
  }
  void give_way() override { collector_->give_way(); }
  [[nodiscard]] std::string failure() const override { return collector_->failure(); }

 private:
  Collector* collector_ = &Collector::instance();
  std::int64_t earlier_cost_ns_ = collector_->cost_ns();
  Inbox inbox_;
  bool is_collecting_ = false;
};

}  // namespace

bool has_cupti_collector() {
  return true;
}

bool can_open_cuda_feed() try {
  return !Collector::instance().is_taken();
} catch (const std::runtime_error&) {
  return false;
}

std::unique_ptr<DeviceFeed> open_cuda_feed() {
  return std::make_unique<CuptiFeed>();
}

bool is_cuda_feed_open() {
  return open_api != nullptr;
}

bool enter_operator(std::int64_t start_ns) {
  const CuptiApi* api = open_api.load(std::memory_order_acquire);
  return api != nullptr &&
         api->push_external_id(kOperatorIdKind, static_cast<std::uint64_t>(start_ns)) ==
             CUPTI_SUCCESS;
}

void leave_operator() {
  std::uint64_t start_ns = 0;
  loaded_api.load(std::memory_order_acquire)->pop_external_id(kOperatorIdKind, &start_ns);
}

}  // namespace stepscope::detail

void stepscope_hand_over_cupti() noexcept try {
  if (stepscope::detail::is_cuda_feed_open()) {
    stepscope::detail::Collector::instance().hand_over();
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  // The collector still gives way once it sees the other client.
}
