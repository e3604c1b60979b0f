#include "capture/engines/capture_engine.h"
#include "capture/engines/observer.h"
#include "capture/recorder/clock.h"

namespace stepscope::detail {
namespace {

class NativeEngine final : public CaptureEngine {
 public:
  NativeEngine(Recorder& recorder, bool with_shapes) : recorder_(&recorder) {
    attach_observer(&recorder, with_shapes);
  }
  NativeEngine(const NativeEngine&) = delete;
  NativeEngine& operator=(const NativeEngine&) = delete;
  ~NativeEngine() override { attach_observer(nullptr, false); }

  void describe(RunInfo& run) const override {
    run.start_ns = clock_.now();
    run.unix_offset_ns = Clock::unix_now() - run.start_ns;
  }

  void resume() override { set_observing(true); }
  void pause() override { set_observing(false); }

  void mark(Mark mark) override {
    const auto caller = mark.type <= Mark::Type::open_pass ? observed_thread() : nullptr;
    recorder_->apply(mark, caller, clock_.now());
    if (mark.type >= Mark::Type::collection_off) {
      set_observing(mark.type == Mark::Type::collection_on);
    }
  }

  [[nodiscard]] bool needs_break(bool /*cycle_ends*/, std::int64_t /*steps*/) const override {
    return false;
  }
  void check_thread() const override {}

 private:
  Recorder* recorder_;
  Clock clock_ = Clock::calibrated();
};

}  // namespace

std::unique_ptr<CaptureEngine> make_native_engine(Recorder& recorder, bool with_shapes) {
  return std::make_unique<NativeEngine>(recorder, with_shapes);
}

}  // namespace stepscope::detail
