#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/recorder/thread_set.h"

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
    open_stretch,     ///< A period with no span: a program's start, or some of its requests.
    close_stretch,    ///< Closes any period as no step, and keeps all that it recorded.
    open_span,
    close_span,
    pause,           ///< Drops a trial, and stops recording unless `more_follows`.
    collection_off,  ///< Operators and user ranges are not recorded, but steps and spans are.
    collection_on,
    note_blocks,
  };

  Type type = Type::pause;
  std::int64_t step = 0;
  std::int64_t cycle = 0;
  /// When a period closes: go on recording the other threads, on trial, until the next opens.
  bool more_follows = false;
  RangeKind span = RangeKind::phase;
  std::string name{};

  // For boundaries that are found after they have passed, which only the native engine takes.
  std::optional<std::int64_t> time_ns{};
  std::shared_ptr<ThreadLog> thread{};  ///< The period's, in place of the caller's.
  Outside outside = Outside::no;
  std::optional<std::int64_t> request{};  ///< As in `CutPoint`.

  std::vector<NotedBlock> blocks{};

  [[nodiscard]] bool opens_period() const {
    return type == Type::open_trial_step || type == Type::open_step || type == Type::open_pass ||
           type == Type::open_stretch;
  }
  [[nodiscard]] bool closes_period() const {
    return type == Type::close_period || type == Type::close_if_busy ||
           type == Type::close_unstepped;
  }
  [[nodiscard]] bool switches_collection() const {
    return type == Type::collection_off || type == Type::collection_on;
  }
};

struct RecorderOptions {
  std::size_t max_keys = 0;
  std::size_t max_event_bytes = 0;
  std::vector<std::string> type_names{};
  std::shared_ptr<const LayerNames> layers = std::make_shared<LayerNames>();
  /// Gets each period's events, on whichever thread does the accounting.
  SegmentSink sink = [](const auto& /*segment*/) {};
  bool accounts_in_background = false;
  /// As in `ThreadSet`. With it, every mark of a period must have its time.
  ThreadSet::BeforeCut before_cut = nullptr;
  std::int64_t memory_steps = 0;  ///< As in `RunInfo`.
};

/// Where a source's ranges and the loop's marks go in, and a profile comes out. It reads no clock
/// and knows no LibTorch, so live threads, a replay of LibTorch's profiler and tests all use it.
///
/// Calls must not overlap. Those of `threads()` and of each thread's log may come at any time.
class Recorder {
 public:
  explicit Recorder(RecorderOptions options);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  [[nodiscard]] const std::shared_ptr<ThreadSet>& threads() const { return threads_; }

  /// `caller` is the thread that made the mark. A period stays on the thread that opened it.
  /// Throws if the accounting has failed since the last mark.
  void apply(const Mark& mark, const std::shared_ptr<ThreadLog>& caller, std::int64_t now_ns);

  /// Before any call that has `CallFacts::finds_owner`.
  void prepare_for_owners();
  /// The same for `CallFacts::finds_site`.
  void prepare_for_sites() { shared_.owners.sites = std::make_unique<OriginTable>(); }
  /// Returns once the accounting has had all that was cut so far.
  void catch_up();

  /// As in `LiveResults`.
  void expect_device_records(bool bounds_waiting);
  void stop_expecting_device_records();
  /// Why the device's records have failed `DeviceCheck`, or nothing. It waits only if they have.
  std::string device_failure();
  /// The records' names must last until `waits_for_device` is false.
  void add(DeviceRecords records);
  /// Lets the accounting catch up first.
  bool waits_for_device();
  /// Runs `action` once the periods that have ended have reached the sink.
  void after_segments(std::function<void()> action);
  /// After this many steps, all of which have been cut.
  void stop_following_memory(std::int64_t steps);
  /// With all that the threads have logged so far.
  [[nodiscard]] MemoryUse host_memory_now() const;
  /// Ends the background thread. The results stay.
  void finish() { accounting_.stop(); }

  /// A request's span is its thread's own, and no period.
  void count_request() { ++recorded_steps_; }
  [[nodiscard]] std::int64_t recorded_steps() const { return recorded_steps_; }
  [[nodiscard]] std::int64_t observed_ranges() const { return threads_->ranges_begun(); }
  [[nodiscard]] std::int64_t background_ns() const { return accounting_.background_ns(); }
  /// The keys in memory, whether for rows, events or snapshots.
  [[nodiscard]] std::size_t keys_held() const { return shared_.keys->size(); }

  /// Sets all but the entries, which the result can add later, on any thread.
  [[nodiscard]] RowSnapshot copy_to(ProfileData& data, bool with_events,
                                    Cycles cycles = Cycles::all) const;
  /// Returns the open cycle's statistics and totals, and begins the next one's.
  ProfileData end_cycle();

 private:
  struct Span {
    LoggedRange range;
    RangeKind kind;
    std::string name;
    std::int64_t start_ns;
    std::int64_t ranges_before;  ///< On the period's thread, counting this one.
  };

  void open_period(const Mark& mark, const std::shared_ptr<ThreadLog>& caller, std::int64_t now_ns);
  void close_period(const Mark& mark, std::int64_t now_ns);
  void close_stretch(const Mark& mark, std::int64_t now_ns);
  void move_step_to(const std::shared_ptr<ThreadLog>& thread, std::int64_t step);
  void pause(bool more_follows, std::int64_t now_ns);
  void open_span(RangeStart start, std::string_view name, std::int64_t now_ns);
  void close_span(std::size_t index, std::int64_t now_ns, bool keep);

  SharedTables shared_;
  LiveResults results_;
  AccountingThread accounting_;
  std::shared_ptr<ThreadSet> threads_;

  std::shared_ptr<ThreadLog> period_thread_;  ///< Null between periods.
  std::vector<Span> spans_;                   ///< The period's own comes first.
  std::int64_t period_start_ns_ = 0;
  std::int64_t recorded_steps_ = 0;
};

}  // namespace stepscope::detail
