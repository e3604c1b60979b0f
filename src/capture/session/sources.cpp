#include "capture/session/sources.h"

#include <cstdio>
#include <exception>
#include <utility>

#include "capture/operators/flight_observer.h"
#include "capture/session/options.h"
#include "capture/session/process.h"
#include "run_folder/run_command.h"

namespace stepscope::detail {

Sources::Sources(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models,
                 SegmentSink sink, void (*on_thread_exit)())
    : run_(describe_options(options)),
      device_(options, uses_kineto(run_)),
      recorder_({.max_keys = options.max_keys,
                 .max_event_bytes = options.max_event_bytes,
                 .type_names = input_type_names(),
                 .layers = models->names(),
                 .sink = std::move(sink),
                 .accounts_in_background = true,
                 .before_cut = options.run_command ? options.run_command->before_cut : nullptr,
                 .memory_steps = run_.memory_steps}),
      engine_(
          uses_kineto(run_)
              ? make_kineto_engine(recorder_, run_, models, device_.for_kineto(), on_thread_exit)
              : make_native_engine(recorder_, run_, models,
                                   {.to_cupti = device_.has_collector(), .to_nvtx = options.nvtx})),
      models_(models) {
  engine_->describe(run_);
  run_.has_device_memory = device_.has_memory();
  run_.records_device = device_.is_on();
  if (run_.has_memory || run_.memory_steps > 0) {
    inventory_.emplace(models, run_.has_device_memory);
    follows_memory_ = true;
  }
  if (device_.is_on()) {
    recorder_.expect_device_records(device_.has_collector());
  }
  if (options.memory_steps > 0 && uses_kineto(run_)) {
    run_.unseen += "; memory_steps follows memory only under Engine::native";
  }
  if (options.nvtx && uses_kineto(run_)) {
    run_.unseen += "; NVTX shows layers only under Engine::native";
  }
  if (run_.has_layers || !models->empty()) {
    find_owners();
  }
}

void Sources::check_thread() const {
  if (observing_ || warming_up_) {
    engine_->check_thread();
  }
}

void Sources::prepare() {
  if (!observing_) {
    attempt([&] {
      look_for_device(true);
      warming_up_ = true;
      device_.set_collecting(true);
      engine_->prepare();
    });
  }
}

void Sources::end_warm_up() {
  if (warming_up_) {
    attempt([&] { close_window(); });
  }
}

void Sources::open(Mark mark) {
  attempt([&] {
    look_for_device(true);
    const bool opens_window = !observing_;
    const bool opens_step = mark.type == Mark::Type::open_step;
    if (opens_window) {
      device_.set_collecting(true);
      engine_->resume();
      observing_ = true;
      warming_up_ = false;
      want_flight_operators(OperatorReason::profiler, true);
      window_periods_ = 0;
      if (has_gaps_ || !collecting_) {
        mark_collecting();
      }
    }
    engine_->mark(std::move(mark));
    if (inventory_ && (opens_window || opens_step)) {
      note_blocks(opens_window ? inventory_->of_models() : inventory_->changes());
    }
  });
}

void Sources::mark(Mark mark) {
  attempt([&] { engine_->mark(std::move(mark)); });
}

void Sources::close(Mark mark, bool cycle_ends) {
  attempt([&] {
    const bool goes_on = mark.more_follows && !engine_->needs_break(cycle_ends, ++window_periods_);
    mark.more_follows = goes_on;
    engine_->mark(std::move(mark));
    if (!goes_on) {
      close_window();
    }
  });
}

void Sources::pause() {
  end_warm_up();
  if (observing_) {
    attempt([&] {
      engine_->mark({.type = Mark::Type::pause});
      close_window();
    });
  }
}

void Sources::discard() {
  mark({.type = Mark::Type::open_trial_step});
  pause();
}

void Sources::set_collecting(bool collecting) {
  collecting_ = collecting;
  if (observing_) {
    attempt([&] { mark_collecting(); });
  }
}

void Sources::set_skipping(bool skipping) {
  if (skipping_.exchange(skipping) != skipping) {
    set_collecting(collecting_);
  }
}

void Sources::find_owners() {
  attempt([&] {
    recorder_.prepare_for_owners();
    engine_->find_owners();
    run_.has_layers = true;
    if (inventory_ && observing_) {
      note_blocks(inventory_->changes());
    }
  });
}

void Sources::finish() {
  pause();
  wait_for_device();
  follows_memory_ = false;
  inventory_.reset();
  engine_.reset();
  recorder_.finish();
  device_.close();
}

RowSnapshot Sources::copy_to(ProfileData& data, bool with_events, Cycles cycles) const {
  data.run = run_;
  RowSnapshot rows = recorder_.copy_to(data, with_events, cycles);
  data.notices.insert(data.notices.end(), device_.notices().begin(), device_.notices().end());
  if (has_gaps_) {
    data.notices.emplace_back("collection was toggled off for part of the recorded steps");
  }
  if (has_failed()) {
    data.notices.push_back(failure_);
  }
  return rows;
}

void Sources::mark_collecting() {
  has_gaps_ = has_gaps_ || !collecting_;
  const bool is_on = collecting_ && !skipping_;
  device_.set_collecting(is_on);
  want_flight_operators(OperatorReason::profiler, is_on);
  engine_->mark({.type = is_on ? Mark::Type::collection_on : Mark::Type::collection_off});
}

void Sources::close_window() {
  observing_ = warming_up_ = false;
  want_flight_operators(OperatorReason::profiler, false);
  engine_->pause();
  if (engine_->missed_device()) {
    device_.tell(
        "CUDA is not recorded, because LibTorch's profiler got nothing from CUPTI, which is "
        "missing or has another client; profiling of the CPU goes on");
  }
  if (engine_->has_overflowed()) {
    device_.tell(
        "LibTorch's profiler ran out of room for the device's records, so more may be missing than "
        "are counted; from then on it was read after fewer steps");
  }
  device_.set_collecting(false);
}

void Sources::fail(const std::exception& error) {
  failure_ = "recording was switched off: " + first_line_of(error);
  std::fprintf(stderr, "stepscope: %s; training goes on\n", failure_.c_str());
  try {
    close_window();
    recorder_.apply({.type = Mark::Type::pause}, nullptr, 0);
    if (recorder_.waits_for_device()) {
      recorder_.add({.complete_until_ns = DeviceRecords::kAllComplete});
    }
  } catch (const std::exception& second) {
    std::fprintf(stderr, "stepscope: while switching off: %s\n", second.what());
  }
}

}  // namespace stepscope::detail
