#include <cstdio>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/clock.h"
#include "capture/operators/allocator_watch.h"
#include "capture/operators/observer.h"
#include "capture/session/engine.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

class NativeEngine final : public OperatorSource {
 public:
  NativeEngine(Recorder& recorder, const RunInfo& wanted, std::shared_ptr<Watchlist> models,
               Echoes echoes)
      : recorder_(&recorder),
        models_(std::move(models)),
        settings_{.with_shapes = wanted.has_shapes,
                  .counts_work = wanted.counts_flops,
                  .records_values = wanted.records_values,
                  .finds_sites = wanted.has_stacks,
                  .tells_cupti = echoes.to_cupti,
                  .nvtx_layers = echoes.to_nvtx ? models_->names() : nullptr} {
    if (wanted.has_memory || wanted.memory_steps > 0) {
      watch_allocator(wanted.has_memory);
    }
    if (wanted.has_stacks) {
      recorder.prepare_for_sites();
    }
    attach_observer(recorder.threads());
    configure_observer(settings_);
  }
  NativeEngine(const NativeEngine&) = delete;
  NativeEngine& operator=(const NativeEngine&) = delete;
  ~NativeEngine() override { attach_observer(nullptr); }

  void describe(RunInfo& run) const override {
    run.start_ns = clock_.now();
    run.unix_offset_ns = Clock::unix_now() - run.start_ns;
    run.memory_steps = allocator_watch_ ? run.memory_steps : 0;
  }

  void find_owners() override {
    settings_.finds_owners = true;
    settings_.parameters = models_->parameters();
    // Python names its optimizers' state itself.
    settings_.finds_optimizer_state = allocator_watch_ && !is_python_;
    configure_observer(settings_);
  }

  void stop_following_memory() override {
    allocator_watch_.reset();
    settings_.finds_optimizer_state = false;
    configure_observer(settings_);
  }

  void join_collector() override {
    settings_.tells_cupti = true;
    configure_observer(settings_);
  }

  void leave_device() override {
    settings_.tells_cupti = false;
    configure_observer(settings_);
  }

  void resume() override { set_observing(true); }
  void pause() override { set_observing(false); }

  void mark(Mark mark) override {
    if (mark.type == Mark::Type::open_step && settings_.finds_owners) {
      find_owners();  // A model may have moved.
    }
    const bool needs_caller = mark.opens_period() || mark.type == Mark::Type::note_blocks;
    const auto caller = needs_caller && !mark.thread ? observed_thread() : mark.thread;
    recorder_->apply(mark, caller, mark.time_ns ? *mark.time_ns : clock_.now());
    if (mark.switches_collection()) {
      set_observing(mark.type == Mark::Type::collection_on);
    }
  }

  [[nodiscard]] bool needs_break(bool /*cycle_ends*/, std::int64_t /*steps*/) const override {
    return false;
  }
  void check_thread() const override {}

 private:
  /// `memory_steps` is a default of `stepscope run` and of the adapters, so it must not stop a
  /// program that has an allocator of its own.
  void watch_allocator(bool is_required) {
    try {
      allocator_watch_.emplace();
    } catch (const std::logic_error&) {
      if (is_required) {
        throw;
      }
      std::fputs("stepscope: memory is not followed, because the program has its own allocator\n",
                 stderr);
    }
  }

  Recorder* recorder_;
  std::shared_ptr<Watchlist> models_;
  ObserverSettings settings_;
  std::optional<AllocatorWatch> allocator_watch_;
  bool is_python_ = is_python_process();
  Clock clock_ = Clock::calibrated();
};

}  // namespace

std::unique_ptr<OperatorSource> make_native_engine(Recorder& recorder, const RunInfo& wanted,
                                                   std::shared_ptr<Watchlist> models,
                                                   Echoes echoes) {
  return std::make_unique<NativeEngine>(recorder, wanted, std::move(models), echoes);
}

}  // namespace stepscope::detail
