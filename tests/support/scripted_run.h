#pragma once

#include <stepscope/profile.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "capture/recorder/recorder.h"

namespace test {

using stepscope::Shape;
using stepscope::detail::Mark;
using stepscope::detail::RangeKind;

struct ScriptLimits {
  std::size_t max_keys = 1000;
  std::size_t max_event_bytes = std::size_t{1} << 24U;
  std::shared_ptr<stepscope::detail::LayerNames> layers =
      std::make_shared<stepscope::detail::LayerNames>();
  bool in_background = false;
  bool has_memory = false;
};

struct RangeDetails {
  RangeKind kind = RangeKind::op;
  std::vector<Shape> shapes{};
  bool doubles = false;
  bool as_list = false;
  std::int64_t sequence = -1;
  std::uint16_t forward_thread = 0;
  std::size_t thread = 0;
  bool async = false;
  const stepscope::detail::CallFacts* facts = nullptr;
};

/// Drives the real recorder with made-up nanoseconds, on two made-up threads.
class ScriptedRun {
  using Thread = stepscope::detail::ThreadLog;

 public:
  struct Range {
    stepscope::detail::LoggedRange logged;

    void end(std::int64_t time, bool async = false) const {
      if (logged) {
        logged.end(time, async);
      }
    }
  };

  explicit ScriptedRun(const ScriptLimits& limits = {})
      : has_memory_(limits.has_memory),
        recorder_({.max_keys = limits.max_keys,
                   .max_event_bytes = limits.max_event_bytes,
                   .type_names = {"", "Scalar", "ScalarList", "TensorList", "float", "double"},
                   .layers = limits.layers,
                   .sink = [this](auto segment) { last_segment_ = std::move(segment); },
                   .accounts_in_background = limits.in_background}) {
    add_thread("main");
    add_thread("worker");
  }

  std::size_t add_thread(std::string name) {
    const std::size_t index = threads_.size();
    threads_.push_back(recorder_.threads()->add({.id = static_cast<std::int64_t>(100 + index),
                                                 .torch_id = index + 1,
                                                 .name = std::move(name)}));
    return index;
  }
  Thread& thread(std::size_t index) { return *threads_[index]; }
  void exit_thread(std::size_t index) { threads_[index]->note_thread_exit(); }

  void mark(const Mark& mark, std::int64_t time) { recorder_.apply(mark, threads_[0], time); }
  void open_step(std::int64_t step, std::int64_t time) {
    mark({.type = Mark::Type::open_step, .step = step}, time);
  }
  void close_step(std::int64_t time, bool more_follows = false) {
    mark({.type = Mark::Type::close_period, .more_follows = more_follows}, time);
  }
  /// Ends the open step as `Profiler::stop` does if `step()` was never called.
  void stop(std::int64_t time) { mark({.type = Mark::Type::close_unstepped}, time); }
  void open_span(RangeKind kind, const std::string& name, std::int64_t time) {
    mark({.type = Mark::Type::open_span, .span = kind, .name = name}, time);
  }
  void close_span(RangeKind kind, const std::string& name, std::int64_t time) {
    mark({.type = Mark::Type::close_span, .span = kind, .name = name}, time);
  }

  Range begin(std::string_view name, std::int64_t time, const RangeDetails& details = {}) {
    const stepscope::detail::RangeStart start{.kind = details.kind,
                                              .is_async = details.async,
                                              .forward_thread = details.forward_thread,
                                              .sequence = details.sequence};
    const auto inputs = [&](auto& key) {
      if (details.as_list) {
        key.add_tensor_list(details.shapes.size());
      }
      for (const Shape& shape : details.shapes) {
        key.add_tensor(stepscope::detail::kFirstDtype + (details.doubles ? 1 : 0), shape);
      }
    };
    Thread& thread = *threads_[details.thread];
    const auto now = [time] { return time; };
    stepscope::detail::LayerId layer = 0;
    return {details.facts != nullptr ? thread.begin(start, name, inputs, now, *details.facts, layer)
                                     : thread.begin(start, name, inputs, now)};
  }

  void op(std::string_view name, std::int64_t start, std::int64_t end,
          const RangeDetails& details = {}) {
    begin(name, start, details).end(end);
  }

  [[nodiscard]] stepscope::Profile profile() const {
    auto data = std::make_shared<stepscope::detail::ProfileData>();
    data->run = {.engine = "native",
                 .host = "host",
                 .pid = 100,
                 .has_shapes = true,
                 .has_tensor_lists = true,
                 .has_events = true,
                 .has_memory = has_memory_};
    recorder_.copy_to(*data, true).move_to(*data);
    data->device = device_activity_of(data->segments);
    data->steps = data->recorded_steps;
    return stepscope::Profile(data);
  }
  [[nodiscard]] stepscope::KeyAverages rows(const stepscope::GroupingOptions& grouping = {}) const {
    return profile().key_averages(grouping);
  }
  stepscope::detail::Recorder& recorder() { return recorder_; }
  [[nodiscard]] auto last_segment() const { return last_segment_; }

 private:
  bool has_memory_;
  std::shared_ptr<const stepscope::detail::Segment> last_segment_;
  stepscope::detail::Recorder recorder_;
  std::vector<std::shared_ptr<Thread>> threads_;
};

}  // namespace test
