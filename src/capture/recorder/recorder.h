#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/recorder/commons.h"
#include "capture/recorder/device_join.h"
#include "capture/recorder/device_statistics.h"
#include "capture/recorder/step_splitter.h"
#include "capture/recorder/thread_set.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// A boundary in the loop. Recording happens in periods: steps, and passes between steps.
struct Mark {
  enum class Type : std::uint8_t {
    open_trial_step,  ///< It counts only if `open_step` follows.
    open_step,
    open_pass,
    close_period,
    close_if_busy,    ///< A step only if its thread did anything; the events are kept either way.
    close_unstepped,  ///< No step; the events are kept.
    open_span,
    close_span,
    pause,           ///< Drops a trial, and stops recording.
    collection_off,  ///< Operators and user ranges are not recorded, but steps and spans are.
    collection_on,
  };

  Type type = Type::pause;
  std::int64_t step = 0;
  std::int64_t cycle = 0;
  /// When a period closes: go on recording the other threads, on trial, until the next opens.
  bool more_follows = false;
  RangeKind span = RangeKind::phase;
  std::string name{};

  [[nodiscard]] bool bounds_period() const { return type <= Type::close_unstepped; }
};

/// Turns marks and ranges into statistics and segments. It reads no clock and knows no LibTorch, so
/// live capture, a replay of LibTorch's profiler and a test all get the same rules.
///
/// Calls must not overlap, except that `add_thread` may come at any time.
class Recorder {
 public:
  using SegmentSink = std::function<void(std::shared_ptr<const Segment>)>;

  Recorder(std::size_t max_keys, std::size_t max_event_bytes, std::vector<std::string> type_names,
           SegmentSink sink,
           std::shared_ptr<const LayerNames> layers = std::make_shared<LayerNames>());
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  std::shared_ptr<ThreadRecorder> add_thread(ThreadInfo thread) {
    return threads_->add(std::move(thread));
  }

  /// `caller` is the thread that made the mark. A period stays on the thread that opened it.
  void apply(const Mark& mark, const std::shared_ptr<ThreadRecorder>& caller, std::int64_t now_ns);

  /// Before any call that has `CallFacts::finds_owner`.
  void prepare_for_owners();

  /// Before any mark. From then on a segment reaches the sink only with its device work, which
  /// needs the events meanwhile, whether or not they are to be kept. Unless `bounds_waiting`, the
  /// records must come before many steps have ended.
  void expect_device_records(bool keeps_events, bool bounds_waiting = true);
  void add(const DeviceRecords& records);
  [[nodiscard]] bool waits_for_device() const { return device_ && device_->join.is_waiting(); }
  /// Runs `action` when the segments so far have reached the sink.
  void after_segments(const auto& action) {
    waits_for_device() ? device_->join.then(action) : action();
  }

  [[nodiscard]] std::int64_t recorded_steps() const { return recorded_steps_; }
  [[nodiscard]] std::int64_t observed_ranges() const { return threads_->ranges_begun(); }
  /// The keys in memory, whether for rows, events or snapshots.
  [[nodiscard]] std::size_t keys_held() const { return commons_.keys->size(); }
  void copy_to(ProfileData& data, bool with_events, Cycles cycles = Cycles::all) const {
    copy_all_but_rows(data, with_events, cycles).move_to(data);
  }
  [[nodiscard]] RowSnapshot copy_all_but_rows(ProfileData& data, bool with_events,
                                              Cycles cycles) const;
  /// Returns the open cycle's statistics and phases, and begins the next one's.
  ProfileData end_cycle();

 private:
  struct Span {
    OpenRange range;
    std::string name;
    HeldKey key;
    std::int64_t ranges_before = 0;  ///< On the period's thread, counting this one.
  };
  using Spans = std::list<Span>;

  struct Device {
    DeviceJoin join;
    DeviceEvents events;
    DeviceStatistics statistics;
    bool keeps_events;
    bool is_collecting = true;
    std::vector<Window> windows{};  ///< Of the open period. The last may be open too.
  };

  void open_period(const Mark& mark, const std::shared_ptr<ThreadRecorder>& caller,
                   std::int64_t now_ns);
  void close_period(const Mark& mark, std::int64_t now_ns);
  void pause(std::int64_t now_ns);
  void open_span(RangeKind kind, std::string_view name, std::int64_t now_ns);
  void close_named_span(const Mark& mark, std::int64_t now_ns);
  void close_span(Spans::iterator span, std::int64_t now_ns, bool keep);
  void split_step(std::int64_t start_ns, std::int64_t end_ns, bool counts);
  void end_memory_step(bool counts);
  void update_phase();
  void hand_over(Intake next, std::optional<std::int64_t> step, std::int64_t now_ns);
  void publish(std::shared_ptr<const Segment> segment);
  void update_windows(std::int64_t now_ns);

  Commons commons_;
  std::shared_ptr<ThreadSet> threads_ = std::make_shared<ThreadSet>(commons_);
  SegmentSink sink_;
  std::unique_ptr<Device> device_;

  std::shared_ptr<ThreadRecorder> period_thread_;  ///< Null between periods.
  std::optional<std::int64_t> step_;
  std::int64_t cycle_ = 0;
  Spans spans_;  ///< The period's own comes first.
  StepSplitter splitter_;

  std::int64_t recorded_steps_ = 0;
  Losses losses_;
};

}  // namespace stepscope::detail
