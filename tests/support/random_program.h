#pragma once

#include <array>
#include <string>
#include <vector>

#include "support/hard_names.h"
#include "support/random_trace.h"
#include "support/scripted_run.h"

namespace test {

/// Records a random training loop on three threads, the same for the same seed. It has marked and
/// unmarked phases, backward passes, several optimizers with and without closures, collectives,
/// allocations, and ranges that are async or that cross each other and the steps.
class RandomProgram {
 public:
  struct Options {
    bool in_background = false;
    bool takes_snapshots = false;
    int filler_calls = 0;  ///< In each step, among the other work.
  };

  RandomProgram(unsigned seed, Options options)
      : dice_(seed),
        options_(options),
        run_({.max_event_bytes = std::size_t{1} << 28U,
              .in_background = options.in_background,
              .has_memory = true}) {
    names_.insert(names_.end(), {"aten::add", "aten::add", "aten::sum", "aten::mul_",
                                 "PythonDispatchMode", "ProfilerStep#3"});
    run_.add_thread("engine");
    run_.recorder().prepare_for_owners();
    for (int step = 0, steps = dice_(1, 6); step < steps; ++step) {
      run_.open_step(step, tick());
      for (int part = dice_(1, 9); part > 0; --part) {
        add_part();
      }
      run_.close_step(tick(), step + 1 < steps);
      if (step + 1 < steps) {
        add_calls(1, 0);
      }
    }
    for (const Loose& range : loose_) {
      range.range.end(tick());
    }
  }

  [[nodiscard]] stepscope::Profile profile() const { return run_.profile(); }

 private:
  /// A range that will end at a random later time.
  struct Loose {
    ScriptedRun::Range range;
    bool ends_elsewhere;
  };

  class Update final : public stepscope::detail::CallFacts {
   public:
    Update() { finds_owner = true; }
    [[nodiscard]] stepscope::detail::ParameterUse parameters(
        stepscope::detail::LayerId /*outer*/) const override {
      return {.updates = true};
    }
    [[nodiscard]] stepscope::detail::BackwardNode node() const override { return {}; }
  };

  std::int64_t tick() {
    // Gaps of 100 us let a collective show as a wait.
    return now_ += dice_(0, 19) == 0 ? 100'000 : dice_(1, 9000);
  }

  void within(const std::string& name, const RangeDetails& details, const auto& body) {
    const auto range = run_.begin(name, tick(), details);
    body();
    range.end(tick());
  }

  void add_calls(std::size_t thread, int depth, bool has_gradients = false) {
    for (int count = dice_(0, 3 - depth); count > 0; --count) {
      sequence_ += has_gradients ? dice_(0, 1) : 0;
      const RangeDetails details{
          .kind = dice_(0, 3) == 0 ? RangeKind::user : RangeKind::op,
          .shapes = std::vector<Shape>(dice_(0, 2), Shape(dice_(1, 2), dice_(1, 2))),
          .doubles = dice_(0, 1) == 0,
          .as_list = dice_(0, 5) == 0,
          .sequence = has_gradients ? sequence_ : -1,
          .thread = thread};
      last_name_ = depth > 0 && dice_(0, 1) == 0 ? last_name_
                                                 : dice_(0, static_cast<int>(names_.size()) - 1);
      within(names_[last_name_], details, [&] {
        add_surprise(thread);
        add_calls(thread, depth + 1, has_gradients);
      });
      add_surprise(thread);
    }
  }

  void add_surprise(std::size_t thread) {
    const int choice = dice_(0, 15);
    if (choice <= 3) {
      allocate(thread);
    } else if (choice == 4) {
      constexpr std::array kNames{"loose", "flagged async", "gloo:all_reduce", "gloo:recv"};
      const auto kind = static_cast<std::size_t>(dice_(0, 3));
      const RangeDetails details{.kind = RangeKind::user, .thread = thread, .async = kind == 1};
      loose_.push_back({.range = run_.begin(kNames.at(kind), tick(), details),
                        .ends_elsewhere = kind > 0 || dice_(0, 1) == 0});
    } else if (choice == 5 && !loose_.empty()) {
      const auto loose = loose_.begin() + dice_(0, static_cast<int>(loose_.size()) - 1);
      loose->range.end(tick(), loose->ends_elsewhere);
      loose_.erase(loose);
    } else if (choice == 6 && options_.takes_snapshots) {
      std::ignore = run_.profile();
    }
  }

  void allocate(std::size_t thread) {
    const int slot = dice_(0, static_cast<int>(is_alive_.size()) - 1);
    const bool is_alive = is_alive_.at(slot) = !is_alive_.at(slot);
    run_.thread(thread).add_allocation(std::int64_t{64} * (slot + 1), is_alive ? dice_(1, 5000) : 0,
                                       tick());
  }

  void add_backward() {
    const std::size_t thread = dice_(0, 1) == 0 ? 0 : 2;
    for (int nodes = dice_(1, 3); nodes > 0; --nodes) {
      within("autograd::engine::evaluate_function: MulBackward0", {.thread = thread}, [&] {
        within("MulBackward0", {.sequence = sequence_, .forward_thread = 1, .thread = thread},
               [&] { add_calls(thread, 1); });
      });
    }
  }

  void add_optimizer() {
    const std::string name = dice_(0, 1) == 0 ? "SGD" : "Adam";
    within("Optimizer.step#" + name + ".step", {.kind = RangeKind::user}, [&] {
      for (int closures = dice_(0, 2); closures > 0; --closures) {
        add_calls(0, 0, true);
        add_backward();
        within("aten::add_", {}, [] {});
      }
      add_calls(0, 0);
    });
  }

  void add_span() {
    constexpr std::array kSpans{RangeKind::phase, RangeKind::hook, RangeKind::validation};
    const RangeKind kind = kSpans.at(dice_(0, 2));
    const std::string name = kind == RangeKind::validation ? "validation" : "part";
    run_.open_span(kind, name, tick());
    add_calls(0, 0, dice_(0, 1) == 0);
    add_calls(1, 0);
    run_.close_span(kind, name, tick());
  }

  void add_part() {
    for (int call = 0; call < options_.filler_calls / 5; ++call) {
      within("aten::relu", {}, [] {});
    }
    const Update update;
    switch (dice_(0, 9)) {
      case 0:
      case 1:
        add_span();
        break;
      case 2:
        add_backward();
        break;
      case 3:
        add_optimizer();
        break;
      case 4:
        within("aten::sub_", {.facts = &update}, [&] { add_calls(0, 2); });
        break;
      case 5:
        within("enumerate(DataLoader)#Iter.__next__", {.kind = RangeKind::user},
               [&] { add_calls(0, 1); });
        break;
      case 6:
        within("c10d::allreduce_", {}, [&] { add_surprise(0); });
        break;
      default:
        add_calls(dice_(0, 2) == 0 ? 1 : 0, 0, dice_(0, 2) != 0);
        break;
    }
  }

  Dice dice_;
  Options options_;
  ScriptedRun run_;
  std::vector<std::string> names_ = hard_names();
  std::size_t last_name_ = 0;
  std::int64_t sequence_ = 0;
  std::vector<Loose> loose_;
  std::array<bool, 12> is_alive_{};
  std::int64_t now_ = 1'790'000'000'000'000'000;  // Where a double resolves only 256 ns.
};

}  // namespace test
