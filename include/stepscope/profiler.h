#pragma once

#include <stepscope/export.h>
#include <stepscope/model_outline.h>
#include <stepscope/profile.h>
#include <stepscope/profiling_options.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace torch::nn {
class Module;
}
namespace torch::jit {
struct Module;
}

namespace stepscope {

namespace detail {
class Session;
class Watchlist;
}  // namespace detail
namespace injected {
class InjectedRun;
}

/// Records LibTorch's operators between `start()` and `stop()`. A process runs one at a time.
/// Results may be read at any time, from any thread.
class STEPSCOPE_API Profiler {
 public:
  /// Throws `std::invalid_argument` for a bad option.
  explicit Profiler(ProfilingOptions options = {});
  Profiler(Profiler&& other) noexcept;
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  Profiler& operator=(Profiler&&) = delete;
  /// Stops, and prints what `stop()` would have thrown.
  ~Profiler();

  /// Begins afresh, with a step of this number. Throws if this or another profiler is running.
  void start(std::int64_t first_step = 0);
  /// Ends a step and begins the next.
  void step();
  /// Waits for the files, and throws if one is still unwritten. The results stay either way.
  void stop();
  /// Call it before `stop()` if an exception is ending the run, so that the summary says that the
  /// run did not finish. A `stop()` during unwinding, as in a destructor, needs no such call.
  void report_exception();

  /// Credits operators to the layers whose parameters they take, from now on. It may be called for
  /// several models, and keeps none alive. `name` is the root of the layers' paths; empty, it is
  /// the model's type.
  void watch(const torch::nn::Module& model, const std::string& name = {});
  void watch(const torch::jit::Module& model, const std::string& name = {});
  /// For a module holder or a pointer.
  template <class Holder>
    requires requires(const Holder& holder) { *holder; }
  void watch(const Holder& holder, const std::string& name = {}) {
    watch(*holder, name);
  }
  /// For modules of another kind. Returns an id for each layer. It must be called again when
  /// their tensors have moved.
  std::vector<std::uint32_t> watch_outline(const ModelOutline& model);
  /// Says what these tensors' memory is for, and makes it count even if it is older than the run.
  /// It is for models and optimizers of another kind, and does nothing unless `follows_memory`.
  void note_tensors(const std::vector<TrainingTensor>& tensors);
  /// Whether memory is followed, and a step or pass is being recorded.
  [[nodiscard]] bool follows_memory() const;
  /// Whether any model has been watched.
  [[nodiscard]] bool is_watching() const;
  /// Says that the calling thread is now in this layer of the running profiler, or for 0 in none.
  static void enter_layer(std::uint32_t layer);

  /// Makes the time between the two calls the `checkpoint` phase. Both are for the loop's thread,
  /// and do nothing unless the profiler is running.
  void begin_checkpoint();
  void end_checkpoint();

  /// As `Loop::count`, for the open step. It does nothing unless the profiler is running.
  void count(std::string_view name, double amount);
  /// Step time, throughput and the like, for a tracker: the means of the steps that have ended
  /// since the last call. Empty if there are none, or the profiler is not running.
  [[nodiscard]] std::map<std::string, double> take_metrics();

  /// Stops or resumes recording operators and user ranges. Steps go on being timed.
  void toggle_collection(bool enable);
  /// Adds a top-level key to every trace written from now on. Throws `std::invalid_argument` if
  /// `json` is not JSON, or the trace format has its own use for `key`.
  void add_metadata_json(const std::string& key, const std::string& json);

  [[nodiscard]] bool running() const;
  /// Whether a step or pass is open whose operators are recorded, as a schedule or budget decides.
  [[nodiscard]] bool is_recording() const;
  /// The open step's number or, between steps, the next one's.
  [[nodiscard]] std::int64_t step_num() const;
  [[nodiscard]] std::int64_t recorded_steps() const;

  [[nodiscard]] Profile profile() const;
  /// Every cycle, even inside `on_trace_ready` or without `acc_events`.
  [[nodiscard]] Profile whole_profile() const;
  /// On rank 0, the latest summary of every rank that has reached the `store`. It waits for nobody.
  /// Throws `std::logic_error` on another rank, or without a store.
  [[nodiscard]] Profile job_profile() const;
  [[nodiscard]] KeyAverages key_averages(const GroupingOptions& grouping = {}) const;
  [[nodiscard]] EventList events(const EventOptions& options = {}) const;
  [[nodiscard]] Lines lines() const { return profile().lines(); }
  [[nodiscard]] LayerTree layers() const;
  [[nodiscard]] LayerTree ranges() const;
  /// One row for each event.
  [[nodiscard]] std::string table(const TableOptions& options = {}) const;
  /// Writes all kept events to one file before it returns, compressed if the name ends in ".gz" or
  /// ".zst".
  void export_chrome_trace(const std::filesystem::path& path) const;
  /// Waits for the traces under `output_dir` that are due, and lists them.
  [[nodiscard]] std::vector<std::filesystem::path> trace_files() const;

 private:
  friend class ProfilerDriver;
  friend class injected::InjectedRun;

  [[nodiscard]] std::shared_ptr<detail::Session> session() const;
  std::shared_ptr<detail::Session> start_session(bool driven, std::int64_t first_step);
  void watch_tensors(const void* model, ModelOutline outline);
  void announce_cycle(const detail::Session& session);

  ProfilingOptions options_;
  std::shared_ptr<detail::Watchlist> models_;
  std::shared_ptr<const detail::Metadata> metadata_;
  std::shared_ptr<detail::Session> session_;
};

}  // namespace stepscope
